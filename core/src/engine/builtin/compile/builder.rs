//! Collects the steps of a plan, and gives each result its place in the block.

use std::rc::Rc;

use super::Profile;
use super::value::{Batch, Cell, Value, count};
use crate::DType;
use crate::engine::builtin::block::{Block, Slot, Stored, Temporary, Word};
use crate::engine::builtin::dictionary::Dictionary;
use crate::engine::builtin::kernels::Kernels;
use crate::engine::builtin::plan::{Rejection, Step};
use crate::error::{Result, bail};

/// The most places that one row may take. A block of the fewest lanes is then 64 MiB.
const MAX_PLACES: usize = 1 << 20;

/// Evaluates `$body` with `$T` as the type in which values of `$dtype` are stored.
macro_rules! with_stored {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::DType::Float32 => {
                type $T = f32;
                $body
            }
            $crate::DType::Float64 => {
                type $T = f64;
                $body
            }
            _ => {
                type $T = i64;
                $body
            }
        }
    };
}

/// The same for floats alone.
macro_rules! with_real {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::DType::Float32 => {
                type $T = f32;
                $body
            }
            $crate::DType::Float64 => {
                type $T = f64;
                $body
            }
            other => Err($crate::error::error!(Unsupported, "it computes in {other}")),
        }
    };
}

pub(super) use {with_real, with_stored};

/// A value's dtype and shape.
#[derive(Clone)]
pub(super) struct Form {
    pub dtype: DType,
    pub dims: Vec<usize>,
    pub batch: Option<Batch>,
}

impl Value {
    /// The form of a result that has this value's shape.
    pub fn form(&self, dtype: DType) -> Form {
        Form { dtype, dims: self.dims.clone(), batch: self.batch }
    }
}

pub(super) struct Builder {
    pub kernels: Kernels,
    pub steps: Vec<Step>,
    pub dictionary: Dictionary,
    pub places: usize,
    pub temporary: Temporary,
    /// Roughly how many nanoseconds a row takes in forests.
    pub forest_cost: usize,
    pub profile: Profile,
    /// For each input, the first input that is known to have as many rows.
    pub equal_rows: Vec<usize>,
}

/// The places that one column takes.
pub(super) fn places_of(dtype: DType) -> usize {
    if dtype == DType::Float32 { 1 } else { 2 }
}

impl Builder {
    pub fn new(kernels: Kernels) -> Self {
        let (steps, dictionary, temporary, profile, equal_rows) = Default::default();
        Self { kernels, steps, dictionary, places: 0, temporary, forest_cost: 0, profile, equal_rows }
    }

    /// A value in new columns.
    pub fn allocate(&mut self, Form { dtype, dims, batch }: Form) -> Result<(Value, Slot)> {
        // An even place aligns eight-byte columns.
        let slot = Slot { place: self.places.next_multiple_of(2), width: count(&dims)? };
        self.places = slot.place + slot.width * places_of(dtype);
        if slot.width == 0 || self.places > MAX_PLACES {
            bail!(Unsupported, "a row has {} values", if slot.width == 0 { "no" } else { "too many" });
        }
        let cells = (0..slot.width).map(|at| Cell::Column(slot.place + at * places_of(dtype))).collect();
        Ok((Value { dtype, dims, batch, cells }, slot))
    }

    /// Adds a step that writes the columns of its result.
    pub fn emit<T: Stored>(
        &mut self,
        form: Form,
        compute: impl Fn(Block<'_>, &mut [T]) + Send + Sync + 'static,
    ) -> Result<Value> {
        self.emit_with_temporary(form, Temporary::default(), compute)
    }

    /// Like [`Self::emit`], for a step that gets more memory after its result.
    pub fn emit_with_temporary<T: Stored>(
        &mut self,
        form: Form,
        temporary: Temporary,
        compute: impl Fn(Block<'_>, &mut [T]) + Send + Sync + 'static,
    ) -> Result<Value> {
        let (value, Slot { place, width }) = self.allocate(form)?;
        self.temporary.per_lane = self.temporary.per_lane.max(temporary.per_lane);
        self.temporary.per_block = self.temporary.per_block.max(temporary.per_block);
        if self.temporary.per_lane > MAX_PLACES * size_of::<Word>() {
            bail!(Unsupported, "a row has too many values");
        }
        let per_lane = (width * size_of::<T>() + temporary.per_lane) / size_of::<Word>();
        let per_block = temporary.per_block / size_of::<Word>();
        let compute = move |block: Block<'_>, memory: &mut [Word]| {
            let words = if block.lanes == 1 { per_lane } else { per_lane * block.lanes + per_block };
            compute(block, bytemuck::cast_slice_mut(&mut memory[..words]));
            Ok(())
        };
        self.steps.push(Step { place, compute: Box::new(compute) });
        Ok(value)
    }

    /// Adds a step that fails the run where `positions` is negative, and names the element of `subject` there.
    pub fn require_found(&mut self, positions: &Value, subject: &Value, reason: &'static str) -> Result<()> {
        let is_text = subject.dtype == DType::String;
        let (positions, subject) = (self.slot(positions)?, self.slot(subject)?);
        let compute = move |block: Block<'_>, _: &mut [Word]| {
            let columns = block.read::<i64>(positions).chunks_exact(block.lanes).enumerate();
            let lanes = columns.filter_map(|(at, column)| {
                Some((column[..block.rows].iter().position(|&position| position < 0)?, at))
            });
            let Some((lane, column)) = lanes.min() else { return Ok(()) };
            Err(Rejection { lane, value: block.read(subject)[column * block.lanes + lane], is_text, reason })
        };
        self.steps.push(Step { place: self.places, compute: Box::new(compute) });
        Ok(())
    }

    /// Adjacent columns that hold the value. Unless it is in such columns already, a step copies it there.
    pub fn slot(&mut self, value: &Value) -> Result<Slot> {
        self.slot_of(value.dtype, &value.cells)
    }

    pub fn slot_of(&mut self, dtype: DType, cells: &Rc<[Cell]>) -> Result<Slot> {
        let follows = |a: &Cell, b: &Cell| match (*a, *b) {
            (Cell::Column(a), Cell::Column(b)) => b == a + places_of(dtype),
            _ => false,
        };
        let runs: Vec<&[Cell]> = cells.chunk_by(follows).collect();
        if let [run] = runs[..]
            && let Cell::Column(place) = run[0]
        {
            return Ok(Slot { place, width: run.len() });
        }
        let form = Form { dtype, dims: vec![cells.len()], batch: None };
        let copy = with_stored!(dtype, T => self.copy::<T>(form, &runs))?;
        self.slot(&copy)
    }

    fn copy<T: Stored>(&mut self, form: Form, runs: &[&[Cell]]) -> Result<Value> {
        enum Part<T> {
            Columns(Slot),
            Constant(T),
        }
        let part = |run: &&[Cell]| match (run[0], run[0].constant::<T>()) {
            (Cell::Column(place), _) => Ok(Part::Columns(Slot { place, width: run.len() })),
            (_, Some(constant)) => Ok(Part::Constant(constant)),
            _ => bail!(Unsupported, "it computes with the number of rows"),
        };
        let parts = runs.iter().map(part).collect::<Result<Vec<_>>>()?;
        self.emit(form, move |block, mut rest: &mut [T]| {
            for part in &parts {
                let width = if let Part::Columns(slot) = part { slot.width } else { 1 };
                let own =
                    rest.split_off_mut(..width * block.lanes).expect("the result has room for all parts");
                match (part, own) {
                    (Part::Constant(constant), own) => own.fill(*constant),
                    // Calling `memcpy` takes longer than copying one element.
                    (Part::Columns(slot), [only]) => *only = block.read(*slot)[0],
                    (Part::Columns(slot), own) => own.copy_from_slice(block.read(*slot)),
                }
            }
        })
    }

    /// Runs the steps from `first_step` now, since they read only constants, and makes constants of their results.
    pub fn fold(&mut self, first_step: usize, first_place: usize, results: &mut [Value]) -> Result<()> {
        if self.steps.len() == first_step {
            return Ok(());
        }
        let mut memory = vec![0_u64; self.places / 2 + self.temporary.per_lane / 8 + 2];
        let memory: &mut [Word] = bytemuck::cast_slice_mut(&mut memory);
        for step in self.steps.drain(first_step..) {
            let (earlier, rest) = memory.split_at_mut(step.place);
            if let Err(rejection) = (step.compute)(Block { memory: earlier, lanes: 1, rows: 1 }, rest) {
                bail!(Unsupported, "a constant {}", rejection.reason);
            }
        }
        let block = Block { memory, lanes: 1, rows: 1 };
        for value in results {
            let read = |&cell: &Cell| match (cell, value.dtype) {
                (Cell::Column(place), DType::Float32) => Cell::Float(block.column::<f32>(place)[0].into()),
                (Cell::Column(place), DType::Float64) => Cell::Float(block.column(place)[0]),
                (Cell::Column(place), _) => Cell::Integer(block.column(place)[0]),
                _ => cell,
            };
            value.cells = value.cells.iter().map(read).collect();
        }
        self.places = first_place;
        Ok(())
    }

    /// A constant list of strings.
    pub fn texts(&mut self, texts: &[impl AsRef<[u8]>]) -> Value {
        Value::list(
            DType::String,
            texts.iter().map(|text| Cell::Integer(self.dictionary.insert(text.as_ref()))),
        )
    }

    /// Records that the graph fails unless these two inputs have equally many rows.
    pub fn tie_rows(&mut self, a: usize, b: usize) {
        let (a, b) = (self.equal_rows[a], self.equal_rows[b]);
        self.equal_rows.iter_mut().filter(|first| **first == a.max(b)).for_each(|first| *first = a.min(b));
    }
}
