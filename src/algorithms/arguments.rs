//! Refuses arguments of the wrong length, and those that overlap.

use falx::{Element, Error, ErrorKind, Result, View};

/// Refuses two arguments of different lengths. Each is given as its name and its length.
pub(super) fn same_length(
    function: &str,
    (first, wanted): (&str, usize),
    (second, length): (&str, usize),
) -> Result<()> {
    if length == wanted {
        return Ok(());
    }
    let message =
        format!("`{function}` was given {wanted} elements as `{first}` and {length} as `{second}`; slice one to fit");
    Err(Error::new(ErrorKind::Invalid, message))
}

pub(super) fn one_element(function: &str, (name, length): (&str, usize)) -> Result<()> {
    if length == 1 {
        return Ok(());
    }
    let message = format!("`{function}` needs one element as `{name}`, and was given {length}; pass a slice of one");
    Err(Error::new(ErrorKind::Invalid, message))
}

/// Refuses an `output` whose shape is not that of `input`, either without `axis` or with a length of 1 there.
pub(super) fn reduced(function: &str, input: &[usize], axis: usize, output: &[usize]) -> Result<()> {
    let refuse = |message: String| Err(Error::new(ErrorKind::Invalid, message));
    if axis >= input.len() {
        let last = input.len() - 1;
        return refuse(format!("`{function}` was given {axis} as `axis`, and `input` has the axes 0 to {last}"));
    }
    let [without, with] = [&[][..], &[1]].map(|middle| [&input[..axis], middle, &input[axis + 1..]].concat());
    if output == without || output == with {
        return Ok(());
    }
    let wanted = if without.is_empty() { format!("{with:?}") } else { format!("{without:?} or {with:?}") };
    refuse(format!(
        "`{function}` along axis {axis} of the shape {input:?} needs {wanted} as the shape of `output`, and was given \
         {output:?}"
    ))
}

/// Refuses two arguments that overlap. Each is given as its name and its view.
pub(super) fn apart<T: Element, U: Element, const D: usize, const E: usize>(
    function: &str,
    (first, a): (&str, View<'_, T, D>),
    (second, b): (&str, View<'_, U, E>),
) -> Result<()> {
    if !a.overlaps(&b) {
        return Ok(());
    }
    let message = format!("`{function}` was given views that overlap as `{first}` and `{second}`; pass disjoint ones");
    Err(Error::new(ErrorKind::Invalid, message))
}
