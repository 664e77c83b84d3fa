//! The methods of grids.

use falx_macros::library;

use crate::kernel::{Grid, mirrors};

impl<T, const D: usize> mirrors::Index<[usize; D]> for Grid<T, D> {}
impl<T, const D: usize> mirrors::IndexMut<[usize; D]> for Grid<T, D> {}

#[library]
impl<T, const D: usize> GridMethods<T, D> for Grid<T, D> {
    fn shape(&self) -> [usize; D] {
        native!(|t, args, _| t.grid_shape(args[0].clone()), self)
    }

    fn len(&self) -> usize {
        let shape = self.shape();
        let outer = shape[0] * if D > 1 { shape[1] } else { 1 } * if D > 2 { shape[2] } else { 1 };
        if D > 3 {
            outer * shape[3] * if D > 4 { shape[4] } else { 1 } * if D > 5 { shape[5] } else { 1 }
        } else {
            outer
        }
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn get(&self, index: [usize; D]) -> Option<&T> {
        if self.has(index) { Some(&self[index]) } else { None }
    }

    fn get_mut(&mut self, index: [usize; D]) -> Option<&mut T> {
        if self.has(index) { Some(&mut self[index]) } else { None }
    }

    #[on_host(Internal<T>)]
    fn has(&self, index: [usize; D]) -> bool {
        let shape = self.shape();
        index[0] < shape[0]
            && (D < 2 || index[1] < shape[1])
            && (D < 3 || index[2] < shape[2])
            && (D < 4 || index[3] < shape[3] && (D < 5 || index[4] < shape[4]) && (D < 6 || index[5] < shape[5]))
    }
}
