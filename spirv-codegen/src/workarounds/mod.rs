mod gathers;
mod loop_vectorizer;
mod masked_fma;
mod opaque_values;
mod uniform_joins;

pub(crate) use self::gathers::steer_vectorizer;
pub(crate) use self::loop_vectorizer::keep_loops_scalar;
pub(crate) use self::masked_fma::speculate;
pub(crate) use self::opaque_values::disguise;
pub(crate) use self::uniform_joins::make_joins_divergent;
