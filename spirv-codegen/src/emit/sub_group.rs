//! The votes and shuffles of a sub-group.

use spirv::{Capability, Op as Code, Scope};

use super::Emitter;
use super::binary::Operand::{self, IdRef};
use crate::SubGroups;
use falx_ir::{Inst, Type};

impl Emitter<'_> {
    pub(super) fn any(&mut self, inst: &Inst) {
        let (capability, code) = match self.is_vulkan() {
            true => (Capability::GroupNonUniformVote, Code::GroupNonUniformAny),
            false => (Capability::Groups, Code::GroupAny),
        };
        self.module.require(capability);
        let operands = vec![self.scope(Scope::Subgroup), IdRef(self.id(inst.args[0]))];
        self.define(inst.results[0], code, operands);
    }

    pub(super) fn ballot(&mut self, inst: &Inst) {
        self.module.require(Capability::GroupNonUniformBallot);
        self.module.require_version(3);
        let operands = vec![self.scope(Scope::Subgroup), IdRef(self.id(inst.args[0]))];
        let ty = self.module.ty(Type::WORDS);
        let words = self.temporary(Code::GroupNonUniformBallot, ty, operands);
        for (k, &word) in (0..).zip(&inst.results) {
            self.define(word, Code::CompositeExtract, vec![IdRef(words), Operand::LiteralBit32(k)]);
        }
    }

    pub(super) fn shuffle(&mut self, inst: &Inst) {
        // A vectoriser knows that the result of a broadcast is uniform, and does not know that of a shuffle.
        if let Some(lane) = self.kernel.values.bits(inst.args[1]).filter(|_| self.kernel.is_convergent) {
            let (value, lane) = (self.id(inst.args[0]), self.module.constant(Type::I32, lane));
            let operands = vec![self.scope(Scope::Subgroup), IdRef(value), IdRef(lane)];
            self.module.require(Capability::Groups);
            self.define(inst.results[0], Code::GroupBroadcast, operands);
            return;
        }
        let (word, source) = (self.module.ty(Type::I32), self.operands(&inst.args[1..]));
        let mut operands = vec![IdRef(self.id(inst.args[0])), IdRef(self.temporary(Code::UConvert, word, source))];
        let code = if self.target.sub_groups == SubGroups::Intel {
            self.module.require(Capability::SubgroupShuffleINTEL);
            self.module.require_extension("SPV_INTEL_subgroups");
            Code::SubgroupShuffleINTEL
        } else {
            self.module.require(Capability::GroupNonUniformShuffle);
            self.module.require_version(3);
            operands.insert(0, self.scope(Scope::Subgroup));
            Code::GroupNonUniformShuffle
        };
        self.define(inst.results[0], code, operands);
    }
}
