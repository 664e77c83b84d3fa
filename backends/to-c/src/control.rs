//! Branches, blocks and loops.

use falx_hal::Result;
use falx_spirv_decode::{Construct, End, Node, Region, Shape, ValueId};

use crate::printer::Printer;
use crate::unsupported;

/// Compilers limit how deeply braces nest: clang to 256. Constructs beyond this are written with `goto` alone.
const MAX_BRACES: usize = 100;

impl Printer<'_> {
    /// Whether what is printed now has no braces of its own round it.
    pub fn is_flat(&self) -> bool {
        self.depth >= MAX_BRACES || self.stops.is_some()
    }

    /// `yields` takes the values with which the region ends, if it does not leave some other way.
    pub fn region(&mut self, region: &Region<'_>, yields: &[ValueId]) -> Result<()> {
        for node in &region.nodes {
            match node {
                Node::Instruction(instruction) => self.instruction(instruction)?,
                Node::Construct(construct) => self.construct(construct)?,
            }
        }
        match &region.end {
            End::Yield(values) => self.assign(yields, values),
            End::Exit(label, values) => {
                let Some((results, is_used)) = self.exits.get_mut(label) else { return unsupported(&region.end) };
                *is_used = true;
                let results = results.clone();
                self.assign(&results, values)?;
                self.line(format_args!("goto end_{};", label.0));
                Ok(())
            }
            // PoCL miscompiles a kernel with barriers that says so.
            End::Never => Ok(()),
        }
    }

    /// All at once, since the values may be among the variables.
    fn assign(&mut self, variables: &[ValueId], values: &[ValueId]) -> Result<()> {
        let mut assignments = Vec::new();
        for (&variable, &value) in variables.iter().zip(values).filter(|(variable, value)| variable != value) {
            let (name, mut text) = (self.name(variable), self.value(value)?);
            if variables.contains(&value) {
                let next = format!("next_{name}");
                self.declare(self.type_of(value)?, &next, &text);
                text = next;
            }
            assignments.push(format!("{name} = {text};"));
        }
        assignments.into_iter().for_each(|line| self.line(line));
        Ok(())
    }

    fn inside(&mut self, region: &Region<'_>, yields: &[ValueId]) -> Result<()> {
        self.depth += 1;
        self.region(region, yields)?;
        self.depth -= 1;
        Ok(())
    }

    fn construct(&mut self, Construct { label, results, shape }: &Construct<'_>) -> Result<()> {
        for &result in results {
            self.line(format_args!("{} {};", self.type_of(result)?, self.name(result)));
        }
        let (number, is_flat) = (label.0, self.is_flat());
        let either = |braces: &str, flat: String| if is_flat { flat } else { braces.into() };
        self.exits.insert(*label, (results.clone(), is_flat));
        match shape {
            Shape::If(condition, [yes, no]) => {
                let condition = self.value(*condition)?;
                self.line(either(&format!("if ({condition}) {{"), format!("if (!{condition}) goto else_{number};")));
                self.inside(yes, results)?;
                if is_flat || !no.nodes.is_empty() || no.end != End::Yield(Vec::new()) {
                    self.line(either("} else {", format!("goto end_{number}; else_{number}:;")));
                    self.inside(no, results)?;
                }
                self.line(either("}", String::new()));
            }
            Shape::Block(body) => {
                self.line(either("{", String::new()));
                self.inside(body, results)?;
                self.line(either("}", String::new()));
            }
            Shape::Loop { variables, initial, body } => {
                variables
                    .iter()
                    .zip(initial)
                    .try_for_each(|(&it, &first)| self.define(Some(it), &self.value(first)?))?;
                self.line(either("for (;;) {", format!("again_{number}:;")));
                let stops_before = self.stops;
                self.inside(body, variables)?;
                // A loop that is resumed in its middle must not also go round by itself: PoCL crashes on a cycle
                // with two ways in. The whole group takes each turn of a loop that has a barrier.
                if self.stops != stops_before {
                    self.stop();
                }
                self.line(either("}", format!("goto again_{number};")));
            }
        }
        if self.exits.remove(label).is_some_and(|(_, is_used)| is_used) {
            self.line(format_args!("end_{number}:;"));
        }
        Ok(())
    }
}
