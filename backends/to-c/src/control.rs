//! Branches, blocks and loops.

use falx_hal::Result;
use falx_ir::analysis::is_counted;
use falx_ir::{End, Inst, Jump, Kind, Region, Value};

use crate::printer::Printer;

/// Compilers limit how deeply braces nest: clang to 256. Deeper constructs are written with `goto` alone.
const MAX_BRACES: usize = 100;

impl Printer<'_> {
    /// Whether a construct is now printed with `goto` and no braces.
    pub fn is_flat(&self) -> bool {
        self.depth >= MAX_BRACES || self.stops.is_some()
    }

    /// If the region yields, it assigns its values to `yields`.
    pub fn region(&mut self, region: &Region, yields: &[Value]) -> Result<()> {
        region.insts.iter().try_for_each(|inst| self.instruction(inst))?;
        self.finish_product();
        match region.end.jump {
            Jump::Yield => self.assign(yields, &region.end.args),
            Jump::Exit(label) => {
                let exit = self.exits.get_mut(&label).expect("the verifier has checked the label");
                exit.2 = true;
                let (number, results, _) = exit.clone();
                self.assign(&results, &region.end.args);
                self.line(format_args!("goto end_{number};"));
            }
            // PoCL miscompiles a kernel with barriers that marks code as unreachable.
            Jump::Never => {}
        }
        Ok(())
    }

    /// A parallel assignment, since some of the values may be among the variables.
    fn assign(&mut self, variables: &[Value], values: &[Value]) {
        let mut assignments = Vec::new();
        for (&variable, &value) in variables.iter().zip(values).filter(|(variable, value)| variable != value) {
            let (name, mut text) = (self.name(variable), self.value(value));
            if variables.contains(&value) {
                let next = format!("next_{name}");
                self.declare(&self.type_of(value), &next, &text);
                text = next;
            }
            assignments.push(format!("{name} = {text};"));
        }
        assignments.into_iter().for_each(|line| self.line(line));
    }

    fn inside(&mut self, region: &Region, yields: &[Value]) -> Result<()> {
        self.depth += 1;
        self.region(region, yields)?;
        self.depth -= 1;
        Ok(())
    }

    pub fn construct(&mut self, inst: &Inst) -> Result<()> {
        let Inst { kind, args, results, regions, .. } = inst;
        for &result in results {
            self.line(format_args!("{} {};", self.type_of(result), self.name(result)));
        }
        self.constructs += 1;
        let (number, is_flat, first) = (self.constructs, self.is_flat(), &regions[0]);
        let either = |braces: &str, flat: String| if is_flat { flat } else { braces.into() };
        self.exits.extend(kind.label().map(|label| (label, (number, results.clone(), false))));
        match kind {
            Kind::If => {
                let (condition, no) = (self.value(args[0]), &regions[1]);
                self.line(either(&format!("if ({condition}) {{"), format!("if (!{condition}) goto else_{number};")));
                self.inside(first, results)?;
                if is_flat || !no.insts.is_empty() || no.end != End::default() {
                    self.line(either("} else {", format!("goto end_{number}; else_{number}:;")));
                    self.inside(no, results)?;
                }
                self.line(either("}", String::new()));
            }
            Kind::Loop { .. } => {
                first.params.iter().zip(args).for_each(|(&param, &initial)| self.define(param, &self.value(initial)));
                self.line(either("for (;;) {", format!("again_{number}:;")));
                // PoCL 5 and 6 miscompile barriers if any loop has no exit, even one that is never entered. Their
                // optimiser makes such a loop by hoisting an invariant test, so each loop that could become one gets
                // an exit that is never taken.
                if self.stops.is_some() && !is_counted(inst, &self.kernel.values) {
                    self.line("if (never) goto meet;");
                }
                let stops_before = self.stops;
                self.inside(first, &first.params)?;
                // A loop that is resumed in its middle must not also repeat by itself, because PoCL crashes on a cycle
                // with two entries. A stop is safe here: the whole group takes each iteration of a loop with a barrier.
                if self.stops != stops_before {
                    self.stop();
                }
                self.line(either("}", format!("goto again_{number};")));
            }
            _ => {
                self.line(either("{", String::new()));
                self.inside(first, results)?;
                self.line(either("}", String::new()));
            }
        }
        if kind.label().and_then(|label| self.exits.remove(&label)).is_some_and(|exit| exit.2) || is_flat {
            self.line(format_args!("end_{number}:;"));
        }
        Ok(())
    }
}
