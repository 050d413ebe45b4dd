use postgres_types::{FromSql, ToSql};
use serde::{Deserialize, Serialize};

/// From 1, which is received first, to 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Priority(u8);

impl Priority {
    pub fn new(level: i64) -> Option<Self> {
        (1..=16).contains(&level).then_some(Self(level as u8))
    }

    pub fn level(self) -> u8 {
        self.0
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self(8)
    }
}

/// A part of a queue that is scanned on its own: one priority's grouped or ungrouped messages.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromSql, ToSql, Serialize, Deserialize,
)]
#[postgres(transparent)]
pub(crate) struct Band(i16);

impl Band {
    pub const COUNT: usize = 32;

    pub fn new(priority: Priority, grouped: bool) -> Self {
        Self(i16::from(priority.0 - 1) * 2 + i16::from(grouped))
    }

    pub fn all_in(mask: i64) -> Vec<Self> {
        (0..Self::COUNT as i16).map(Self).filter(|band| mask & band.bit() != 0).collect()
    }

    pub fn priority(self) -> Priority {
        Priority(self.index() as u8 / 2 + 1)
    }

    pub fn is_grouped(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn bit(self) -> i64 {
        1 << self.index()
    }

    pub fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    pub fn from_index(index: u8) -> Self {
        Self(index.into())
    }
}
