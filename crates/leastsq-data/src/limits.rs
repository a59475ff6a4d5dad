//! Sizes past which input is refused. All are well above real use.

/// Columns of the design matrix, and terms of a formula.
pub const COLUMNS: usize = 100_000;
/// Levels of a factor that the formula asks for with `factor()`.
pub const LEVELS: usize = 10_000;
/// Levels of a text column that is named bare. More are likelier to be identifiers than groups.
pub const BARE_LEVELS: usize = 1000;
/// Nesting of a formula's parentheses and calls, and length of a chain of operators other than `+` and `-`.
pub const FORMULA_DEPTH: usize = 64;
/// Bytes of a formula.
pub const FORMULA_BYTES: usize = 4 << 20;
/// The degree of `poly`.
pub const DEGREE: usize = 25;
/// Bytes of one record of a text file.
pub const LINE_BYTES: usize = 16 << 20;
