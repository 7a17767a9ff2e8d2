//! Symbolic sizes, such as `12 * batch * tokens`, and their arithmetic.

use std::cmp::Ordering;
use std::collections::HashMap;

/// The most symbols in one product. Arithmetic that needs more fails, like arithmetic that overflows.
const MAX_SYMBOLS: usize = 6;

/// An unused place in [`Size::symbols`].
const NO_SYMBOL: u32 = 0;
/// The symbol for the number of rows in a run.
const BATCH_SYMBOL: u32 = 1;

/// An integer times some symbols. No symbol is negative, and only [`Size::BATCH`] depends on the rows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Size {
    factor: i64,
    /// In descending order, so that equal products compare equal.
    symbols: [u32; MAX_SYMBOLS],
}

impl Size {
    pub const ZERO: Self = Self::of(0);
    pub const ONE: Self = Self::of(1);
    pub const BATCH: Self = Self::symbol(BATCH_SYMBOL);

    pub const fn of(factor: i64) -> Self {
        Self { factor, symbols: [NO_SYMBOL; MAX_SYMBOLS] }
    }

    const fn symbol(symbol: u32) -> Self {
        let mut size = Self::ONE;
        size.symbols[0] = symbol;
        size
    }

    pub fn constant(self) -> Option<i64> {
        (self.symbols[0] == NO_SYMBOL).then_some(self.factor)
    }

    pub fn is_negative(self) -> bool {
        self.factor < 0
    }

    pub fn has_batch(self) -> bool {
        self.symbols.contains(&BATCH_SYMBOL)
    }

    fn used_symbols(&self) -> impl Iterator<Item = u32> {
        self.symbols.into_iter().take_while(|&symbol| symbol != NO_SYMBOL)
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let mut product = Self { factor: self.factor.checked_mul(other.factor)?, ..self };
        if product.factor == 0 {
            return Some(Self::ZERO);
        }
        for symbol in other.used_symbols() {
            *product.symbols.iter_mut().find(|place| **place == NO_SYMBOL)? = symbol;
        }
        product.symbols.sort_unstable_by(|a, b| b.cmp(a));
        Some(product)
    }

    /// The quotient, if it is a whole number whatever the symbols are.
    pub fn over(self, divisor: Self) -> Option<Self> {
        if self.factor.checked_rem(divisor.factor)? != 0 {
            return None;
        }
        let mut quotient = Self { factor: self.factor / divisor.factor, ..self };
        for symbol in divisor.used_symbols() {
            *quotient.symbols.iter_mut().find(|place| **place == symbol)? = NO_SYMBOL;
        }
        quotient.symbols.sort_unstable_by(|a, b| b.cmp(a));
        Some(quotient)
    }

    /// The sum, if it is one product again.
    pub fn plus(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::ZERO, size) | (size, Self::ZERO) => Some(size),
            _ if self.symbols != other.symbols => None,
            _ => Self { factor: 1, ..self }.times(Self::of(self.factor.checked_add(other.factor)?)),
        }
    }

    pub fn product(sizes: &[Self]) -> Option<Self> {
        sizes.iter().try_fold(Self::ONE, |product, &size| product.times(size))
    }

    /// How the two compare, if that is the same whatever the symbols are.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        // A run has at least one row, but any other symbol may be 0.
        let least = |size: Self| {
            if size.used_symbols().all(|symbol| symbol == BATCH_SYMBOL) { size.factor } else { 0 }
        };
        match (self.constant(), other.constant()) {
            _ if self == other => Some(Ordering::Equal),
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            (None, Some(b)) if self.factor > 0 && least(self) > b => Some(Ordering::Greater),
            (Some(a), None) if other.factor > 0 && least(other) > a => Some(Ordering::Less),
            _ => None,
        }
    }
}

/// How a symbol was computed from two sizes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    Sum(Size, Size),
    Min(Size, Size),
    Broadcast(Size, Size),
}

/// Makes symbols for the sizes that are no product. One formula always gets the same symbol.
///
/// No argument may hold the batch size, because the symbol would hide it.
#[derive(Default)]
pub struct Symbols {
    count: u32,
    by_formula: HashMap<Formula, Size>,
    formulas: HashMap<Size, Formula>,
}

impl Symbols {
    /// A size of which nothing is known, except that it does not depend on the rows.
    pub fn fresh(&mut self) -> Size {
        self.count += 1;
        Size::symbol(BATCH_SYMBOL + self.count)
    }

    fn define(&mut self, formula: Formula) -> Size {
        if let Some(&symbol) = self.by_formula.get(&formula) {
            return symbol;
        }
        let symbol = self.fresh();
        self.by_formula.insert(formula, symbol);
        self.formulas.insert(symbol, formula);
        symbol
    }

    /// `None` if the sum is symbolic and may be negative.
    pub fn sum(&mut self, a: Size, b: Size) -> Option<Size> {
        let can_name = !a.is_negative() && !b.is_negative();
        a.plus(b).or_else(|| can_name.then(|| self.define(Formula::Sum(a, b))))
    }

    pub fn difference(&self, a: Size, b: Size) -> Option<Size> {
        match self.formulas.get(&a) {
            Some(&Formula::Sum(first, rest)) if first == b => Some(rest),
            Some(&Formula::Sum(rest, second)) if second == b => Some(rest),
            _ => a.plus(b.times(Size::of(-1))?),
        }
    }

    /// The smaller of two sizes that are not negative.
    pub fn min(&mut self, a: Size, b: Size) -> Size {
        match a.compare(b) {
            Some(Ordering::Greater) => b,
            Some(_) => a,
            None => self.define(Formula::Min(a, b)),
        }
    }

    /// The size of an axis on which an operator broadcasts `a` with `b`.
    pub fn broadcast(&mut self, a: Size, b: Size) -> Size {
        // Position embeddings have the size `min(tokens, 512)`, and adding them leaves `tokens`.
        let is_min_of = |size: Size, term: Size| matches!(self.formulas.get(&size), Some(&Formula::Min(x, y)) if [x, y].contains(&term));
        let is_broadcast_of = |size: Size, term: Size| matches!(self.formulas.get(&size), Some(&Formula::Broadcast(x, y)) if [x, y].contains(&term));
        let absorbs = |whole: Size, part: Size| {
            whole.constant().is_some() || is_min_of(part, whole) || is_broadcast_of(whole, part)
        };
        if a == b || b == Size::ONE {
            a
        } else if a == Size::ONE || absorbs(b, a) {
            b
        } else if absorbs(a, b) {
            a
        } else {
            self.define(Formula::Broadcast(a, b))
        }
    }
}
