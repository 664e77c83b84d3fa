//! Reads the Matrix Market format, for the matrices that conjugate gradients can solve.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::Entry;

/// A symmetric matrix with a positive diagonal, row by row.
#[derive(Debug, PartialEq)]
pub struct Matrix {
    /// Where each row starts among the entries, and where the last ends.
    pub starts: Vec<usize>,
    pub entries: Vec<Entry>,
}

/// Values by row and column, from 0.
type Cells = BTreeMap<(usize, usize), f64>;

/// A line's number, and its words.
type Line<'a> = (usize, Vec<&'a str>);

fn number<T: FromStr>(line: usize, word: &str, what: &str) -> Result<T, String> {
    // Fortran writes the exponent of a double with a `d`.
    word.replace('d', "e").parse().map_err(|_| format!("line {line}: `{word}` is not {what}"))
}

impl Matrix {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').to_lowercase().replace("\r\n", "\n");
        let lines = (1..).zip(text.split(['\n', '\r']).map(|line| line.split_whitespace().collect::<Vec<&str>>()));
        let mut lines = lines.filter(|(_, words)| !words.is_empty());
        let banner = lines.next().unwrap_or_default().1;
        let ["%%matrixmarket", "matrix", layout @ ("coordinate" | "array"), field, storage] = banner[..] else {
            return Err(
                "this is not a Matrix Market file, which starts like `%%MatrixMarket matrix coordinate real general`"
                    .into(),
            );
        };
        if !matches!(field, "real" | "double" | "integer") || !matches!(storage, "general" | "symmetric") {
            return Err(format!(
                "the matrix is `{field} {storage}`; it must be real or integer, and general or symmetric"
            ));
        }

        let mut lines = lines.filter(|(_, words)| !words[0].starts_with('%'));
        let (line, words) = lines.next().ok_or("the file ends before it gives the size of the matrix")?;
        let sizes: Vec<usize> = words.iter().map(|word| number(line, word, "a size")).collect::<Result<_, _>>()?;
        let is_symmetric = storage == "symmetric";
        let (size, count) = match (layout, &sizes[..]) {
            (_, &[rows, columns, ..]) if rows != columns => {
                return Err(format!("the matrix is {rows} x {columns}, which is not square"));
            }
            (_, [0, ..]) => return Err("the matrix is empty".into()),
            ("coordinate", &[size, _, count]) => (size, count),
            ("array", &[size, _]) if is_symmetric => (size, size.saturating_mul(size.saturating_add(1)) / 2),
            ("array", &[size, _]) => (size, size.saturating_mul(size)),
            _ => {
                return Err(format!(
                    "line {line} should give the rows, the columns and, for coordinates, the number of entries"
                ));
            }
        };
        let lines: Vec<Line<'_>> = lines.collect();
        if lines.len() != count {
            let problem = if lines.len() < count { "is cut off" } else { "is too long" };
            return Err(format!("the file {problem}: it promises {count} entries and has {}", lines.len()));
        }
        Self::from_cells(size, &read_cells(lines, size, layout == "array", is_symmetric)?)
    }

    fn from_cells(size: usize, cells: &Cells) -> Result<Self, String> {
        let at = |row: usize, column: usize| cells.get(&(row, column)).copied().unwrap_or(0.0);
        if let Some(row) = (0..size).find(|&row| at(row, row) <= 0.0) {
            return Err(format!(
                "the matrix is not positive definite: its diagonal has {} in row {}",
                at(row, row),
                row + 1
            ));
        }
        let (mut starts, mut entries) = (Vec::new(), Vec::new());
        for (&(row, column), &value) in cells.iter().filter(|(_, value)| **value != 0.0) {
            if (value - at(column, row)).abs() > 1e-12 * value.abs() {
                let (mirrored, row, column) = (at(column, row), row + 1, column + 1);
                return Err(format!(
                    "the matrix is not symmetric: ({row}, {column}) is {value} and ({column}, {row}) is {mirrored}"
                ));
            }
            starts.resize(row + 1, entries.len());
            entries.push(Entry { column, value });
        }
        starts.push(entries.len());
        Ok(Self { starts, entries })
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let rows = self.starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]]).enumerate();
        rows.filter_map(|(row, entries)| entries.iter().find(|entry| entry.column == row))
            .map(|entry| entry.value)
            .collect()
    }
}

/// Values given twice for one place add up.
fn read_cells(lines: Vec<Line<'_>>, size: usize, is_dense: bool, is_symmetric: bool) -> Result<Cells, String> {
    let mut dense =
        (0..size).flat_map(|column| (if is_symmetric { column } else { 0 }..size).map(move |row| (row, column)));
    let mut cells = Cells::new();
    for (line, words) in lines {
        let index = |word: &str| match number::<usize>(line, word, "a row or a column")? {
            index if (1..=size).contains(&index) => Ok(index - 1),
            index => {
                Err(format!("line {line}: {index} is outside the matrix, whose rows and columns go from 1 to {size}"))
            }
        };
        let (place, value) = match (&words[..], dense.next()) {
            (&[value], Some(place)) if is_dense => (place, value),
            (&[row, column, value], _) if !is_dense => ((index(row)?, index(column)?), value),
            _ => return Err(format!("line {line} is cut off, or is no entry: `{}`", words.join(" "))),
        };
        let finite = number::<f64>(line, value, "a number").and_then(|number| match number.is_finite() {
            true => Ok(number),
            false => Err(format!("line {line}: `{value}` is not a finite number")),
        })?;
        if is_symmetric && place.0 != place.1 && cells.contains_key(&(place.1, place.0)) {
            return Err(format!(
                "line {line}: a symmetric file gives each pair once, but this one gives both; call it `general`"
            ));
        }
        *cells.entry(place).or_default() += finite;
    }
    if is_symmetric {
        cells.extend(cells.clone().into_iter().map(|((row, column), value)| ((column, row), value)));
    }
    Ok(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "%%MatrixMarket matrix coordinate real symmetric\n% note\n2 2 3\n1 1 4\n2 1 -1\n2 2 3\n";

    #[test]
    fn every_spelling_reads_alike() {
        let entries = [(0, 4.0), (1, -1.0), (0, -1.0), (1, 3.0)].map(|(column, value)| Entry { column, value });
        for text in [
            PLAIN,
            &PLAIN.replace('\n', "\r\n"),
            &PLAIN.replace('\n', "\n \n"),
            &PLAIN.replace(' ', " \t"),
            &PLAIN.to_uppercase(),
            &format!("\u{feff}\n{}", PLAIN.trim_end()),
            &PLAIN.replace("2 1 -1", "1 2 -0.1D+01"),
            "%%MatrixMarket matrix coordinate integer general\n2 2 5\n2 2 3\n1 2 -1\n2 1 -1\n1 1 3\n1 1 1\n",
            "%%MatrixMarket matrix array real general\n2 2\n4\n-1\n-1\n3\n",
            "%%MatrixMarket matrix array real symmetric\n2 2\n4\n-1\n3\n",
        ] {
            assert_eq!(
                Matrix::parse(text),
                Ok(Matrix { starts: vec![0, 2, 4], entries: entries.to_vec() }),
                "{text:?}"
            );
        }
    }

    #[test]
    fn each_problem_is_named() {
        for (from, to, problem) in [
            (PLAIN, "", "not a Matrix Market file"),
            ("real", "complex", "must be real or integer"),
            ("2 2 3\n1 1 4\n2 1 -1\n2 2 3\n", "", "ends before it gives the size"),
            ("% note\n2 2", "2 3", "2 x 3, which is not square"),
            ("-1\n2 2 3\n", "-1\n", "cut off: it promises 3 entries and has 2"),
            ("-1\n2 2 3\n", "-1\n2 2", "line 6 is cut off"),
            ("1 1 4", "1 1 4\n1 1 4", "too long"),
            ("1 1 4", "0 1 4", "line 4: 0 is outside the matrix"),
            ("1 1 4", "1 1 4,5", "line 4: `4,5` is not a number"),
            ("1 1 4", "1 1 nan", "not a finite number"),
            ("1 1 4", "1 1 -4", "diagonal has -4 in row 1"),
            ("1 1 4", "1 2 -1", "gives each pair once"),
            ("symmetric", "general", "(2, 1) is -1 and (1, 2) is 0"),
            ("% note\n2 2", "99999999999 99999999999", "diagonal has 0 in row 3"),
        ] {
            let error = Matrix::parse(&PLAIN.replace(from, to)).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}
