//! The conditions under which checks cannot fail, as interval arithmetic that the host evaluates for a launch.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use falx_ir::analysis::{Interval, LaunchValue, Relation, Sign, extremes};
use falx_ir::{Op, Site, Type};

/// How often the guesses about loops may be revised before they are given up.
const MAX_ROUNDS: usize = 6;

/// The index of a node. A node's operands come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Known(Interval),
    LaunchValue(LaunchValue, Type),
    Variable(usize),
    /// A rule on the first two operands, or for a choice on all three.
    Derived(Rule, [NodeId; 3]),
}

/// Each rule calls the method of [`Interval`] that has its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    Apply(Op, Type),
    Join,
    Meet,
    Refine(Relation),
    Excess(Sign, u8),
    Precedes(Sign, u8),
    /// The first operand if the third holds, and else the second.
    Choice,
}

impl Rule {
    pub fn evaluate(self, [a, b, condition]: [Interval; 3]) -> Interval {
        match self {
            Self::Apply(op, ty) => a.apply(op, b, ty),
            Self::Join => a.join(b),
            Self::Meet => a.meet(b),
            Self::Refine(relation) => a.refine(relation, b),
            Self::Excess(sign, gap) => a.excess(b, sign, gap),
            Self::Precedes(sign, gap) => a.precedes(b, sign, gap),
            Self::Choice => condition.as_point().map_or_else(|| a.join(b), |holds| if holds == 1 { a } else { b }),
        }
    }
}

/// Which way a loop's variable seems to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trend {
    /// It grows by [`Variable::step`].
    Rising,
    Falling,
    Unknown,
}

/// A variable of a loop. Its range is guessed, and the guess is right if the next iteration stays within it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variable {
    pub trend: Trend,
    pub first: NodeId,
    pub step: NodeId,
    /// Its value in the next iteration, and whether there is one. Both nodes may come after the variable's own.
    pub next: NodeId,
    pub repeats: NodeId,
}

#[derive(Clone, Copy, Debug)]
enum Guess {
    /// The range that the trend suggests, after this many earlier guesses have failed.
    Attempt(u8),
    /// A range that is known to be right.
    Settled(Interval),
}

impl Variable {
    fn guess(&self, guess: Guess, values: &[Interval]) -> Interval {
        let (first, step) = (values[self.first.0 as usize], values[self.step.0 as usize]);
        let (ty, (low, high)) = (first.ty(), first.bounds(Sign::Signed));
        let (least, greatest) = extremes(ty, Sign::Signed);
        match (guess, self.trend) {
            (Guess::Settled(interval), _) => interval,
            (Guess::Attempt(0), Trend::Rising) => {
                // If the start and the step are not negative, a sum that overflows is negative and so fails the guess.
                let step = step.as_point().filter(|&step| low == high && low >= 0 && i128::from(step) <= greatest);
                Interval::between(ty, low, greatest).every(step.unwrap_or(1).max(1))
            }
            (Guess::Attempt(0), Trend::Falling) => Interval::between(ty, 0, first.bounds(Sign::Unsigned).1),
            (Guess::Attempt(1), Trend::Falling) => Interval::between(ty, least, high),
            _ => Interval::full(ty),
        }
    }

    /// Its first and its next range, supposing that `values` are right.
    fn reached(&self, values: &[Interval]) -> [Interval; 2] {
        let [first, next, repeats] = [self.first, self.next, self.repeats].map(|id| values[id.0 as usize]);
        [first, if repeats.as_point() == Some(0) { first } else { next }]
    }
}

/// The checks that cannot fail in some launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Proved(SmallVec<[u64; 2]>);

impl Proved {
    /// All of the first `count` sites.
    pub fn first(count: usize) -> Self {
        (0..count as u32).map(Site).collect()
    }

    pub fn contains(&self, site: Site) -> bool {
        self.0.get(site.0 as usize / 64).is_some_and(|word| word >> (site.0 % 64) & 1 == 1)
    }

    /// The sites, in rising order.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        (0..64 * self.0.len() as u32).map(Site).filter(|&site| self.contains(site))
    }
}

impl FromIterator<Site> for Proved {
    fn from_iter<I: IntoIterator<Item = Site>>(sites: I) -> Self {
        let mut words = SmallVec::new();
        for Site(site) in sites {
            words.resize(words.len().max(site as usize / 64 + 1), 0);
            words[site as usize / 64] |= 1 << (site % 64);
        }
        Self(words)
    }
}

/// For each check of a kernel, a condition on its launch under which it cannot fail.
#[derive(Clone, Debug, Default)]
pub struct Proof {
    pub(super) nodes: Vec<Node>,
    /// The loop variables, each with its node.
    pub(super) variables: Vec<(Variable, NodeId)>,
    /// Each site once, with the boolean node that is true if its check cannot fail.
    pub(super) checks: Vec<(Site, NodeId)>,
    /// In a proof of where accesses go, the offset of each, and the boolean node that is false if it cannot run.
    pub(super) offsets: Vec<[NodeId; 2]>,
    /// The launch values that the nodes read, in the order of the nodes.
    pub(super) launch_values: Vec<LaunchValue>,
}

/// What one [`Proof`] keeps from launch to launch, so that it allocates nothing and seldom repeats its work.
#[derive(Clone, Debug, Default)]
pub struct Workspace {
    given: Vec<RangeInclusive<u64>>,
    values: Vec<Interval>,
    guesses: Vec<Guess>,
    verdict: Option<(Proved, bool)>,
}

impl Proof {
    /// Returns the checks that cannot fail in a launch, and whether that is all of them. `given` returns the least and the greatest
    /// value of each parameter and built-in variable.
    pub fn verdict<'w>(
        &self,
        work: &'w mut Workspace,
        given: impl Fn(LaunchValue) -> RangeInclusive<u64>,
    ) -> &'w (Proved, bool) {
        work.given.resize(self.launch_values.len(), 0..=0);
        for (&what, last) in self.launch_values.iter().zip(&mut work.given) {
            let now = given(what);
            if std::mem::replace(last, now.clone()) != now {
                work.verdict = None;
            }
        }
        let verdict = work.verdict.take().unwrap_or_else(|| self.decide(work));
        work.verdict.insert(verdict)
    }

    /// The launch values that a verdict depends on.
    pub fn launch_values(&self) -> &[LaunchValue] {
        &self.launch_values
    }

    /// The least and the greatest offset of each access, or `None` for one that cannot run.
    pub(super) fn offsets(
        &self,
        given: impl Fn(LaunchValue) -> RangeInclusive<u64>,
    ) -> Vec<Option<RangeInclusive<u64>>> {
        let work =
            &mut Workspace { given: self.launch_values.iter().copied().map(given).collect(), ..Workspace::default() };
        self.solve(work);
        self.narrow(work);
        let bounds = |nodes: &[NodeId; 2]| {
            let [offset, is_reached] = nodes.map(|id| work.values[id.0 as usize]);
            let (least, greatest) = offset.bounds(Sign::Unsigned);
            (is_reached.as_point() != Some(0)).then_some(least as u64..=greatest as u64)
        };
        self.offsets.iter().map(bounds).collect()
    }

    fn decide(&self, work: &mut Workspace) -> (Proved, bool) {
        self.solve(work);
        let holds = |work: &Workspace, id: NodeId| work.values[id.0 as usize].as_point() == Some(1);
        let all_hold = |work: &Workspace| self.checks.iter().all(|check| holds(work, check.1));
        if !all_hold(work) {
            self.narrow(work);
        }
        (self.checks.iter().filter(|check| holds(work, check.1)).map(|check| check.0).collect(), all_hold(work))
    }

    /// Evaluates the nodes, with guesses about the loops that are right.
    fn solve(&self, work: &mut Workspace) {
        work.guesses.clear();
        work.guesses.resize(self.variables.len(), Guess::Attempt(0));
        if !(0..MAX_ROUNDS).any(|_| self.guesses_stand(work)) {
            work.guesses.fill(Guess::Attempt(u8::MAX));
            self.evaluate(work);
        }
    }

    /// Evaluates them again. The range that a loop's iterations really reach may be narrower than the guess.
    fn narrow(&self, work: &mut Workspace) {
        if self.variables.is_empty() {
            return;
        }
        for ((variable, own), guess) in self.variables.iter().zip(&mut work.guesses) {
            let ([first, next], guessed) = (variable.reached(&work.values), work.values[own.0 as usize]);
            *guess = Guess::Settled(if variable.trend == Trend::Unknown { first.join(next) } else { guessed });
        }
        self.evaluate(work);
    }

    /// Returns whether every guess is right. Each wrong guess is replaced by the next attempt.
    fn guesses_stand(&self, work: &mut Workspace) -> bool {
        self.evaluate(work);
        let mut stand = true;
        for ((variable, own), guess) in self.variables.iter().zip(&mut work.guesses) {
            let guessed = work.values[own.0 as usize];
            if let Guess::Attempt(count) = guess
                && !variable.reached(&work.values).into_iter().all(|reached| guessed.covers(reached))
            {
                (*count, stand) = (*count + 1, false);
            }
        }
        stand
    }

    fn evaluate(&self, work: &mut Workspace) {
        let mut given = work.given.iter();
        work.values.clear();
        for node in &self.nodes {
            work.values.push(match *node {
                Node::Known(interval) => interval,
                Node::LaunchValue(_, ty) => given.next().map_or(Interval::full(ty), |range| {
                    Interval::between(ty, (*range.start()).into(), (*range.end()).into())
                }),
                Node::Variable(index) => self.variables[index].0.guess(work.guesses[index], &work.values),
                Node::Derived(rule, operands) => rule.evaluate(operands.map(|id| work.values[id.0 as usize])),
            });
        }
    }

    /// Keeps only what some check or offset depends on.
    pub(super) fn trimmed(self) -> Self {
        let (mut is_needed, mut stack) =
            (vec![false; self.nodes.len()], Vec::from_iter(self.checks.iter().map(|it| it.1)));
        stack.extend(self.offsets.as_flattened());
        while let Some(id) = stack.pop() {
            match self.nodes[id.0 as usize] {
                _ if std::mem::replace(&mut is_needed[id.0 as usize], true) => {}
                Node::Derived(_, operands) => stack.extend(operands),
                Node::Variable(index) => {
                    let Variable { first, step, next, repeats, .. } = self.variables[index].0;
                    stack.extend([first, step, next, repeats]);
                }
                Node::Known(_) | Node::LaunchValue(..) => {}
            }
        }
        let places: Vec<u32> =
            is_needed.iter().scan(0, |count, &it| Some(std::mem::replace(count, *count + u32::from(it)))).collect();
        let moved = |id: NodeId| NodeId(places[id.0 as usize]);
        let mut kept =
            Self { checks: self.checks.iter().map(|&(site, id)| (site, moved(id))).collect(), ..Self::default() };
        kept.offsets = self.offsets.iter().map(|nodes| nodes.map(moved)).collect();
        for (&node, _) in self.nodes.iter().zip(is_needed).filter(|it| it.1) {
            kept.nodes.push(match node {
                Node::Known(_) => node,
                Node::LaunchValue(given, _) => {
                    kept.launch_values.push(given);
                    node
                }
                Node::Derived(rule, operands) => Node::Derived(rule, operands.map(moved)),
                Node::Variable(index) => {
                    let (old, own) = self.variables[index];
                    let [first, step, next, repeats] = [old.first, old.step, old.next, old.repeats].map(moved);
                    kept.variables.push((Variable { first, step, next, repeats, ..old }, moved(own)));
                    Node::Variable(kept.variables.len() - 1)
                }
            });
        }
        kept
    }
}
