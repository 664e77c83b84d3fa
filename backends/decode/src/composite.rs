//! Extracts from, inserts into and constructs vectors, arrays and structs.

use spirv::Op;

use crate::arithmetic::WRONG_RESULT;
use crate::body::{Body, ResultId};
use crate::error::{Result, malformed, require};
use crate::words::Raw;
use crate::{Operation, Type, TypeId};

/// The index of `OpVectorShuffle` that leaves an element undefined.
const NO_ELEMENT: u32 = u32::MAX;

impl Body<'_> {
    pub fn composite(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        let (types, result) = (self.types(), result_id.ty);
        let (lane, lanes) = types.lanes(result);
        let is_vector_of = |element| move |ty| matches!(types[ty], Type::Vector(found, _) if found == element);
        Ok(Some(match raw.op {
            Op::CompositeExtract => {
                let composite = self.operand(raw)?;
                Operation::Extract { composite, first_scalar: self.locate(self.type_of(composite), result, raw)? }
            }
            Op::CompositeInsert => {
                let (part, composite) = (self.operand(raw)?, self.operand_of(raw, result)?);
                Operation::Insert { part, composite, first_scalar: self.locate(result, self.type_of(part), raw)? }
            }
            Op::CompositeConstruct => {
                let parts = raw.list(|raw| self.operand(raw))?;
                let given = parts.iter().map(|&part| self.type_of(part));
                let fits =
                    match lanes {
                        1 => given.eq(types.parts(result).map(|part| part.0)),
                        _ => given
                            .map(|ty| types.lanes(ty))
                            .flat_map(|(ty, n)| vec![ty; n as usize])
                            .eq(vec![lane; lanes as usize]),
                    };
                require(fits && !parts.is_empty(), "the parts do not make up the type")?;
                Operation::Construct(parts)
            }
            Op::VectorShuffle => {
                let vectors =
                    [self.operand_where(raw, is_vector_of(lane))?, self.operand_where(raw, is_vector_of(lane))?];
                let [first, second] = vectors.map(|vector| types.lanes(self.type_of(vector)).1);
                let elements = raw.list(|raw| match raw.word()? {
                    NO_ELEMENT => Ok(None),
                    index if index < first => Ok(Some((vectors[0], index))),
                    index if index - first < second => Ok(Some((vectors[1], index - first))),
                    _ => malformed("an index is past both vectors"),
                })?;
                require(elements.len() == lanes as usize, WRONG_RESULT)?;
                Operation::Shuffle(elements)
            }
            Op::VectorExtractDynamic => {
                let vector = self.operand_where(raw, is_vector_of(result))?;
                Operation::ExtractDynamic { vector, index: self.integer_operand(raw)? }
            }
            Op::VectorInsertDynamic => {
                require(lanes > 1, WRONG_RESULT)?;
                let (vector, element) = (self.operand_of(raw, result)?, self.operand_of(raw, lane)?);
                Operation::InsertDynamic { vector, element, index: self.integer_operand(raw)? }
            }
            _ => return Ok(None),
        }))
    }

    /// Follows the literal indices from `whole` to a part of type `part`, and returns the index of its first scalar.
    fn locate(&self, mut whole: TypeId, part: TypeId, raw: &Raw<'_>) -> Result<u32> {
        let mut first_scalar = 0;
        for &index in raw.rest {
            let Some((ty, _, before)) = self.types().part(whole, index) else { return malformed("no such part") };
            (whole, first_scalar) = (ty, first_scalar + before);
        }
        require(whole == part, "the part has another type").map(|()| first_scalar)
    }
}
