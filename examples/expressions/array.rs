//! Arrays whose arithmetic is lazy: a whole expression becomes one kernel, and no step of it touches memory.

use std::ops::{Add, Div, Mul, Sub};
use std::sync::Arc;

use falx::dynamic::{Argument, Binary, Builder, Type, Unary, Value};
use falx::{Buffer, Error, Queue, Result};

#[derive(Clone)]
pub enum Array {
    Data(Arc<Buffer<f32>>),
    /// One value for every element. It is a kernel argument, so that another value needs no new kernel.
    Number(f32),
    Unary(Unary, Arc<Array>),
    Binary(Binary, Arc<[Array; 2]>),
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Array {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::Binary(Binary::$name, Arc::new([self, other]))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

/// The kernel for an expression, as it is being written.
struct Compilation<'a> {
    b: Builder,
    index: Value,
    arguments: Vec<Argument<'a>>,
    lengths: Vec<usize>,
}

impl<'a> Compilation<'a> {
    fn element(&mut self, array: &'a Array) -> Value {
        match array {
            Array::Data(buffer) => {
                self.arguments.push(Argument::read(buffer));
                self.lengths.push(buffer.len());
                let data = self.b.input("data", Type::F32);
                self.b.load(data, self.index)
            }
            Array::Number(number) => {
                self.arguments.push(Argument::scalar(*number));
                self.b.scalar("number", Type::F32)
            }
            Array::Unary(op, operand) => {
                let operand = self.element(operand);
                self.b.unary(*op, operand)
            }
            Array::Binary(op, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.element(operand));
                self.b.binary(*op, a, b)
            }
        }
    }
}

impl Array {
    pub fn new(elements: Vec<f32>) -> Self {
        Self::Data(Arc::new(Buffer::from(elements)))
    }

    pub fn sin(self) -> Self {
        Self::Unary(Unary::Sin, Arc::new(self))
    }

    /// Submits the kernel, and gives the buffer that it writes. Expressions of the same form share one build.
    fn submit(&self, queue: &Queue) -> Result<Buffer<f32>> {
        let mut b = Builder::new("expression");
        let mut compilation = Compilation { index: b.index(), b, arguments: Vec::new(), lengths: Vec::new() };
        let element = compilation.element(self);
        let Compilation { mut b, index, arguments, mut lengths } = compilation;
        lengths.dedup();
        let [len] = lengths[..] else {
            return Err(Error::other(format!("an expression needs arrays of one length, and has {lengths:?}")));
        };
        let (out, result) = (b.output("result", Type::F32), Buffer::<f32>::new(len));
        b.store(out, index, element);
        let arguments = arguments.into_iter().chain([Argument::write(result.write_only().no_init())]);
        queue.parallel_for(len, b.finish()?.launch(arguments)?)?;
        Ok(result)
    }

    /// Computes the elements, without blocking a thread of the async executor.
    pub async fn evaluate(self, queue: Queue) -> Result<Vec<f32>> {
        // A submit may compile, so it runs on tokio's pool for blocking work.
        let result = tokio::task::spawn_blocking(move || self.submit(&queue)).await.map_err(Error::other)??;
        Ok(result.host_read_async().await?.to_vec())
    }
}
