//! A value that is exact whether or not it is whole.

use std::fmt;
use std::ops::{Add, Sub};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A plain number in JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i64),
    /// It has a fraction, or is too large for the other.
    Real(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// The nearest whole number, and the value itself if that is another.
    pub fn to_parts(self) -> (i64, Option<f64>) {
        match self {
            Self::Whole(value) => (value, None),
            Self::Real(value) => (value.round() as i64, Some(value)),
        }
    }

    pub fn from_parts((whole, real): (i64, Option<f64>)) -> Self {
        real.map_or(Self::Whole(whole), Self::Real)
    }

    fn combine(self, other: Self, whole: fn(i64, i64) -> i64, real: fn(f64, f64) -> f64) -> Self {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => Self::Whole(whole(a, b)),
            _ => real(self.to_f64(), other.to_f64()).into(),
        }
    }
}

impl Default for Number {
    fn default() -> Self {
        Self::Whole(0)
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Whole(value)
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        let is_whole = value.fract() == 0.0 && value.abs() < i64::MAX as f64;
        if is_whole { Self::Whole(value as i64) } else { Self::Real(value) }
    }
}

impl PartialEq<i64> for Number {
    fn eq(&self, other: &i64) -> bool {
        *self == Self::Whole(*other)
    }
}

impl Add for Number {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i64::saturating_add, f64::add)
    }
}

impl Sub for Number {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, i64::saturating_sub, f64::sub)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(value) => value.fmt(out),
            Self::Real(value) => value.fmt(out),
        }
    }
}

// The binary messages between the page and its worker cannot tell one kind of number from another.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            _ if !serializer.is_human_readable() => self.to_parts().serialize(serializer),
            Self::Whole(value) => value.serialize(serializer),
            Self::Real(value) => value.serialize(serializer),
        }
    }
}

impl<'a> Deserialize<'a> for Number {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => f64::deserialize(deserializer).map(Self::from),
            false => Deserialize::deserialize(deserializer).map(Self::from_parts),
        }
    }
}
