//! The tilings that tuning has found in this process.

use std::sync::{PoisonError, RwLock};

use falx::DeviceInfo;

use crate::problem::Sizes;
use crate::tiled::Tiling;

static WINNERS: RwLock<Vec<(Sizes, DeviceInfo, Tiling)>> = RwLock::new(Vec::new());

pub(crate) fn remember(info: &DeviceInfo, sizes: Sizes, tiling: Tiling) {
    let mut winners = WINNERS.write().unwrap_or_else(PoisonError::into_inner);
    winners.retain(|it| (it.0, &it.1) != (sizes, info));
    winners.push((sizes, info.clone(), tiling));
}

pub(crate) fn winner(info: &DeviceInfo, sizes: Sizes) -> Option<Tiling> {
    let winners = WINNERS.read().unwrap_or_else(PoisonError::into_inner);
    winners.iter().find(|it| (it.0, &it.1) == (sizes, info)).map(|it| it.2)
}
