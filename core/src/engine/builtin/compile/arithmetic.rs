//! The steps that work element by element, from which most operators are built.

use std::rc::Rc;

use super::builder::{Builder, Form, with_real, with_stored};
use super::value::{Batch, Cell, Value};
use crate::DType;
use crate::engine::builtin::block::{Block, Real, Slot, Stored};
use crate::error::{Result, bail};

/// One side of an operation, after broadcasting.
enum Operand<T> {
    Columns(Slot),
    /// One column, by its place, for all columns of the result.
    Repeated(usize),
    /// A constant for each column.
    Constants(Vec<T>),
}

#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Less,
    LessOrEqual,
    Equal,
}

/// The lesser of two numbers, or NaN if either is.
#[inline(always)]
pub(super) fn lesser<T: PartialOrd>(a: T, b: T) -> T {
    if b < a || b.partial_cmp(&b).is_none() { b } else { a }
}

#[inline(always)]
pub(super) fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if b > a || b.partial_cmp(&b).is_none() { b } else { a }
}

/// Applies `function` to `columns` and the other operand.
#[inline(always)]
fn combine<T: Stored, U>(
    block: Block<'_>,
    columns: &[T],
    other: &Operand<T>,
    results: &mut [U],
    function: impl Fn(T, T) -> U,
) {
    let pairwise = |results: &mut [U], own: &[T], others: &[T]| {
        results.iter_mut().zip(own).zip(others).for_each(|((result, &a), &b)| *result = function(a, b));
    };
    let with_one = |results: &mut [U], own: &[T], b: T| {
        results.iter_mut().zip(own).for_each(|(result, &a)| *result = function(a, b));
    };
    match (other, block.lanes) {
        (Operand::Columns(slot), _) => pairwise(results, columns, block.read(*slot)),
        (Operand::Constants(constants), 1) => pairwise(results, columns, constants),
        (Operand::Repeated(place), 1) => with_one(results, columns, block.column(*place)[0]),
        (_, lanes) => {
            for (at, (results, own)) in results.chunks_mut(lanes).zip(columns.chunks(lanes)).enumerate() {
                match other {
                    Operand::Constants(constants) => with_one(results, own, constants[at]),
                    Operand::Repeated(place) => pairwise(results, own, block.column(*place)),
                    Operand::Columns(_) => {}
                }
            }
        }
    }
}

impl Builder {
    /// The shape that `values` broadcast to.
    pub fn broadcast(&self, values: &[&Value], dtype: DType) -> Result<Form> {
        let rank = values.iter().map(|value| value.dims.len()).max().unwrap_or(0);
        let (mut dims, mut batch) = (vec![1; rank], None::<Batch>);
        for value in values {
            let added = rank - value.dims.len();
            for (size, &own) in dims[added..].iter_mut().zip(&value.dims).filter(|(_, own)| **own != 1) {
                *size = own;
            }
            let Some(own) = value.batch.map(|own| Batch { axis: own.axis + added, ..own }) else { continue };
            let joint = batch.get_or_insert(own);
            if joint.axis != own.axis {
                bail!(Unsupported, "it works across rows");
            }
            let class = |batch: &Batch| batch.input.map(|input| self.equal_rows[input]);
            joint.input = joint.input.filter(|_| class(joint) == class(&own));
        }
        if batch.is_some_and(|batch| dims[batch.axis] != 1) {
            bail!(Unsupported, "it has a constant for each row");
        }
        Ok(Form { dtype, dims, batch })
    }

    pub fn unary<T: Stored, U: Stored>(
        &mut self,
        x: &Value,
        dtype: DType,
        function: impl Fn(T) -> U + Copy + Send + Sync + 'static,
    ) -> Result<Value> {
        let input = self.slot(x)?;
        self.emit(x.form(dtype), move |block, results: &mut [U]| {
            results.iter_mut().zip(block.read(input)).for_each(|(result, &value)| *result = function(value));
        })
    }

    /// Like [`Self::unary`], for a function that is costly enough to need the widest vectors.
    pub fn vectorized<T: Stored>(
        &mut self,
        x: &Value,
        function: impl Fn(T) -> T + Copy + Send + Sync + 'static,
    ) -> Result<Value> {
        let (input, kernels) = (self.slot(x)?, self.kernels);
        self.emit(x.form(x.dtype), move |block, results| kernels.map(block.read(input), results, function))
    }

    pub fn binary<T: Stored, U: Stored>(
        &mut self,
        [a, b]: [&Value; 2],
        dtype: DType,
        function: impl Fn(T, T) -> U + Send + Sync + 'static,
    ) -> Result<Value> {
        if a.dtype != b.dtype {
            bail!(Unsupported, "its inputs are {} and {}", a.dtype, b.dtype);
        }
        let form = self.broadcast(&[a, b], dtype)?;
        let (a_cells, b_cells) = (a.broadcast(&form.dims)?, b.broadcast(&form.dims)?);
        let is_swapped = shortcut::<T>(&a_cells).is_some();
        let (first, second) = if is_swapped { (b_cells, a_cells) } else { (a_cells, b_cells) };
        let first = self.slot_of(a.dtype, &first)?;
        let second = match shortcut(&second) {
            Some(operand) => operand,
            None => Operand::Columns(self.slot_of(a.dtype, &second)?),
        };
        self.emit(form, move |block, results| match is_swapped {
            true => combine(block, block.read(first), &second, results, |b, a| function(a, b)),
            false => combine(block, block.read(first), &second, results, &function),
        })
    }

    pub fn arithmetic(&mut self, operation: Arithmetic, a: &Value, b: &Value) -> Result<Value> {
        let (pair, dtype) = ([a, b], a.dtype);
        match (operation, dtype) {
            (_, DType::String | DType::Bool | DType::Int32) => bail!(Unsupported, "it computes in {dtype}"),
            (Arithmetic::Min, _) => with_stored!(dtype, T => self.binary(pair, dtype, lesser::<T>)),
            (Arithmetic::Max, _) => with_stored!(dtype, T => self.binary(pair, dtype, greater::<T>)),
            (Arithmetic::Add, DType::Int64) => self.binary(pair, dtype, i64::wrapping_add),
            (Arithmetic::Subtract, DType::Int64) => self.binary(pair, dtype, i64::wrapping_sub),
            (Arithmetic::Multiply, DType::Int64) => self.binary(pair, dtype, i64::wrapping_mul),
            (Arithmetic::Add, _) => with_real!(dtype, T => self.binary(pair, dtype, |a: T, b| a + b)),
            (Arithmetic::Subtract, _) => with_real!(dtype, T => self.binary(pair, dtype, |a: T, b| a - b)),
            (Arithmetic::Multiply, _) => with_real!(dtype, T => self.binary(pair, dtype, |a: T, b| a * b)),
            (Arithmetic::Divide, _) => with_real!(dtype, T => self.binary(pair, dtype, |a: T, b| a / b)),
        }
    }

    pub fn compare(&mut self, comparison: Comparison, a: &Value, b: &Value) -> Result<Value> {
        // Strings that the graph does not have are numbered by their columns, so equal ones may differ in number.
        let has_constant = a.batch.is_none() || b.batch.is_none();
        if a.dtype == DType::String && !(matches!(comparison, Comparison::Equal) && has_constant) {
            bail!(Unsupported, "it compares strings with each other");
        }
        with_stored!(a.dtype, T => match comparison {
            Comparison::Less => self.binary([a, b], DType::Bool, |a: T, b| i64::from(a < b)),
            Comparison::LessOrEqual => self.binary([a, b], DType::Bool, |a: T, b| i64::from(a <= b)),
            Comparison::Equal => self.binary([a, b], DType::Bool, |a: T, b| i64::from(a == b)),
        })
    }

    /// The Where operator.
    pub fn choose(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Result<Value> {
        let values = [condition, if_true, if_false];
        if condition.dtype != DType::Bool || if_true.dtype != if_false.dtype {
            bail!(Unsupported, "its inputs have the wrong dtypes");
        }
        let form = self.broadcast(&values, if_true.dtype)?;
        let [conditions, if_true, if_false] =
            values.map(|value| self.slot_of(value.dtype, &value.broadcast(&form.dims)?));
        let (conditions, if_true, if_false) = (conditions?, if_true?, if_false?);
        with_stored!(form.dtype, T => self.emit(form, move |block, results: &mut [T]| {
            let sides = block.read::<T>(if_true).iter().zip(block.read::<T>(if_false));
            for ((result, &condition), (&a, &b)) in results.iter_mut().zip(block.read::<i64>(conditions)).zip(sides) {
                *result = std::hint::select_unpredictable(condition != 0, a, b);
            }
        }))
    }

    pub fn cast(&mut self, x: &Value, to: DType) -> Result<Value> {
        use DType::{Bool, Float32, Float64, Int32, Int64};
        // x86 gives the least integer for NaN and for a number out of range. ONNX leaves that open.
        let limit = if to == Int32 { 2_f64.powi(31) } else { 2_f64.powi(63) };
        let truncate = move |value: f64| if value.abs() < limit { value as i64 } else { -limit as i64 };
        match (x.dtype, to) {
            _ if x.dtype == to => Ok(x.clone()),
            (Bool, Int32 | Int64) | (Int32, Int64) => Ok(Value { dtype: to, ..x.clone() }),
            (Int64, Int32) => self.unary(x, to, |value: i64| i64::from(value as i32)),
            (Float32, Int32 | Int64) => self.unary(x, to, move |value: f32| truncate(value.into())),
            (Float64, Int32 | Int64) => self.unary(x, to, truncate),
            (Float32 | Float64 | Int32 | Int64, Bool) => {
                with_stored!(x.dtype, T => self.unary(x, to, |value: T| i64::from(value != T::default())))
            }
            (Float32, Float64) => self.unary(x, to, |value: f32| f64::from(value)),
            (Float64, Float32) => self.unary(x, to, |value: f64| value as f32),
            (Bool | Int32 | Int64, Float32 | Float64) => with_real!(to, T => self.unary(x, to, T::from_i64)),
            (from, _) => bail!(Unsupported, "it casts {from} to {to}"),
        }
    }

    pub fn exp(&mut self, x: &Value) -> Result<Value> {
        with_real!(x.dtype, T => self.vectorized(x, #[inline(always)] |x: T| x.quick_exp()))
    }

    pub fn sigmoid(&mut self, x: &Value) -> Result<Value> {
        with_real!(x.dtype, T => self.vectorized(x, #[inline(always)] |x: T| 1.0 / (1.0 + (-x).quick_exp())))
    }

    pub fn abs(&mut self, x: &Value) -> Result<Value> {
        with_real!(x.dtype, T => self.unary(x, x.dtype, T::abs))
    }

    pub fn sqrt(&mut self, x: &Value) -> Result<Value> {
        with_real!(x.dtype, T => self.unary(x, x.dtype, T::sqrt))
    }

    pub fn ln(&mut self, x: &Value) -> Result<Value> {
        self.profile.slow_calls += x.cells.len();
        with_real!(x.dtype, T => self.unary(x, x.dtype, T::ln))
    }

    pub fn negate(&mut self, x: &Value) -> Result<Value> {
        self.arithmetic(Arithmetic::Multiply, x, &x.scalar(-1.0))
    }
}

/// An operand that needs no columns of its own, if the cells allow one.
fn shortcut<T: Stored>(cells: &Rc<[Cell]>) -> Option<Operand<T>> {
    match cells[..] {
        [first @ Cell::Column(place), _, ..] if cells.iter().all(|cell| *cell == first) => {
            Some(Operand::Repeated(place))
        }
        _ => cells.iter().map(|cell| cell.constant()).collect::<Option<_>>().map(Operand::Constants),
    }
}
