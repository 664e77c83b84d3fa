//! Checks a transform's views, and turns them into matrices.

use falx::{Buffer, Element, Error, ErrorKind, Event, Queue, Result, Shape, View};

/// Refuses views that do not end in the dimensions that a plan wants, or that differ in the others.
pub(crate) fn check_shapes<const D: usize>(
    function: &str,
    (input, wanted_input): ([usize; D], &[usize]),
    (output, wanted_output): ([usize; D], &[usize]),
) -> Result<()> {
    let refuse = |why: String| Err(Error::new(ErrorKind::Invalid, format!("`{function}` {why}")));
    for (name, shape, wanted) in [("input", input, wanted_input), ("output", output, wanted_output)] {
        if !shape.ends_with(wanted) {
            return refuse(format!(
                "needs an `{name}` whose shape ends in {wanted:?}, and was given {shape:?}; reshape it, or make a plan \
                 for that shape"
            ));
        }
    }
    let batch = D - wanted_input.len();
    if input[..batch] != output[..batch] {
        return refuse(format!("was given {input:?} as `input` and {output:?} as `output`, whose batches differ"));
    }
    Ok(())
}

/// Refuses views that overlap, unless they lie as a transform in place needs.
pub(crate) fn check_overlap<A: Element, B: Element, const D: usize>(
    function: &str,
    input: View<'_, A, D>,
    output: View<'_, B, D>,
    is_in_place: impl FnOnce() -> bool,
) -> Result<()> {
    if !input.overlaps(&output) || is_in_place() {
        return Ok(());
    }
    let advice = "pass disjoint ones, or ones whose rows start at the same places";
    let message = format!("`{function}` was given views that overlap as `input` and `output`; {advice}");
    Err(Error::new(ErrorKind::Invalid, message))
}

/// Gives `submit` the rows of two views. A view of three or more dimensions that has gaps goes through a copy.
pub(crate) fn with_rows<A: Element, B: Element, const D: usize>(
    queue: &Queue,
    input: View<'_, A, D>,
    output: View<'_, B, D>,
    submit: impl FnOnce(View<'_, A, 2>, View<'_, B, 2>) -> Result<Event>,
) -> Result<Event>
where
    [usize; D]: Shape<D>,
{
    if output.is_empty() {
        // An empty copy gives an event, and compiles no kernel.
        return queue.copy(output, output);
    }
    let gathered;
    let input = match rows(input) {
        Ok(rows) => rows,
        Err(_) => {
            gathered = Buffer::new(input.shape());
            queue.copy(input, &gathered)?;
            rows(gathered.view())?
        }
    };
    if let Ok(rows) = rows(output) {
        return submit(input, rows);
    }
    let results = Buffer::new(output.shape());
    submit(input, rows(results.view())?)?;
    queue.copy(&results, output)
}

/// The view is not empty along its last dimension, since that is the length of a transform.
fn rows<T: Element, const D: usize>(view: View<'_, T, D>) -> Result<View<'_, T, 2>> {
    let width = view.shape()[D - 1];
    view.reshape([view.len() / width, width])
}
