//! A little library of array expressions, which serves many requests at once from a single thread of `tokio`'s.
//!
//! `cargo run --release --example expressions`

mod array;

use falx::{Error, Queue, Result};

use crate::array::Array;

const REQUESTS: usize = 8;
const LEN: usize = 1 << 16;

/// `a * b + sin(c)`, as one kernel, for each request.
async fn serve(queue: &Queue, len: usize) -> Result<Vec<Vec<f32>>> {
    let ramp = Array::new((0..len).map(|i| i as f32 / len as f32).collect());
    let request = |k: usize| {
        let (a, b, c) = (ramp.clone(), Array::new(vec![k as f32; len]), ramp.clone() / Array::Number(1.0 + k as f32));
        tokio::spawn((a * b + c.sin()).evaluate(queue.clone()))
    };
    let mut answers = Vec::new();
    for task in Vec::from_iter((0..REQUESTS).map(request)) {
        answers.push(task.await.map_err(Error::other)??);
    }
    Ok(answers)
}

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().build().map_err(Error::other)?.block_on(future)
}

fn main() -> Result<()> {
    let queue = Queue::new()?;
    println!("device: {}", queue.device());
    for (k, answer) in block_on(serve(&queue, LEN))?.iter().enumerate() {
        println!("request {k}: the middle element is {:.4}", answer[LEN / 2]);
    }
    Ok(())
}

#[test]
fn each_request_is_one_launch_of_a_kernel_that_is_built_once() {
    use falx::trace::{FunctionId, Site, Tracer};
    falx_test_harness::on_every_device(|queue| {
        let (sender, calls) = std::sync::mpsc::channel();
        let tracer = Tracer::new(queue.device(), move |call| _ = sender.send((call.function(), call.site())));
        [FunctionId::Build, FunctionId::Launch].into_iter().for_each(|it| tracer.set_tracing_point(it, true));
        tracer.enable()?;
        for (k, answer) in block_on(serve(queue, 50))?.into_iter().enumerate() {
            let expected = |i: usize| i as f32 / 50.0 * k as f32 + (i as f32 / 50.0 / (1.0 + k as f32)).sin();
            assert!(answer.len() == 50 && (0..50).all(|i| (answer[i] - expected(i)).abs() < 1e-5), "{answer:?}");
        }
        let calls = Vec::from_iter(calls.try_iter());
        let count = |function| calls.iter().filter(|&&call| call == (function, Site::Enter)).count();
        assert_eq!((count(FunctionId::Build), count(FunctionId::Launch)), (1, REQUESTS));
        let uneven = Array::new(vec![1.0]) - Array::new(vec![1.0, 2.0]);
        assert!(block_on(uneven.evaluate(queue.clone())).unwrap_err().to_string().contains("[1, 2]"));
        Ok(())
    });
}
