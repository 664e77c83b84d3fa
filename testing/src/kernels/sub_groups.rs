//! Random statements for places that a whole sub-group reaches together.
//!
//! The size of a sub-group depends on the device, so no result may depend on it. Sub-groups take different paths to the
//! same result, and their operations are compared with each other.

use falx_ir::Type;

use super::generate::{Context, Generator};
use super::syntax::{Shape, Statement, Steering, Subject, VARIABLES, VARYING};

const SHAPES: [Shape; 5] = [Shape::BothSides, Shape::EarlyExit, Shape::OneTurn, Shape::LastTurn, Shape::WhileAny];
const STEERINGS: [Steering; 5] = [Steering::Id, Steering::Input, Steering::Broadcast, Steering::Any, Steering::Ballot];

impl Generator<'_, '_> {
    pub fn in_sub_group(&mut self, context: &Context, may_nest: bool) -> Statement {
        if !may_nest || context.is_in_sub_group && self.choices.one_in(2) {
            return self.sub_group_operation(context);
        }
        let (shape, steering) = (self.choices.pick(&SHAPES), self.choices.pick(&STEERINGS));
        let (operand, inner) = (self.expression(context, Type::I32, false, 1), context.in_sub_group());
        let mut body = self.statements(&inner, 3);
        if !self.choices.one_in(4) {
            body.insert(self.choices.below(body.len() + 1), self.sub_group_operation(&inner));
        }
        Statement::Detour { shape, steering, operand, body }
    }

    fn sub_group_operation(&mut self, context: &Context) -> Statement {
        let to = self.choices.below(VARYING);
        let value = self.expression(context, VARIABLES[to], false, 1);
        let source = self.expression(context, Type::I32, false, 1);
        match self.choices.below(3) {
            0 => Statement::Shuffle { to, value, source },
            1 => Statement::Compare { subject: Subject::Votes, to, value, source },
            _ => Statement::Compare { subject: Subject::Barrier, to, value, source },
        }
    }
}
