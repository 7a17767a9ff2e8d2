//! A compiled graph: a flat list of steps, and how rows get into a block and out of it.

use std::ops::Range;

use bytes::Bytes;
use fearless_simd::SimdIntElement;

use super::block::{Block, Slot, Temporary, Word};
use super::dictionary::Dictionary;
use super::kernels::{Kernels, WIDEST_VECTOR};
use crate::blob::Shape;
use crate::error::{Error, Result, error};
use crate::{DType, Strings};

/// Computes a result from the block so far, into the memory that follows it.
pub(super) type Compute = Box<dyn Fn(Block<'_>, &mut [Word]) -> Result<(), Rejection> + Send + Sync>;

pub(super) struct Step {
    /// The place of its result. It reads only earlier places.
    pub place: usize,
    pub compute: Compute,
}

/// A value that a step cannot take.
pub(super) struct Rejection {
    pub lane: usize,
    pub value: i64,
    /// Whether `value` is the number of a string.
    pub is_text: bool,
    pub reason: &'static str,
}

/// An input or an output.
pub(super) struct Port {
    pub name: String,
    pub dtype: DType,
    /// With 1 for the number of rows.
    pub dims: Shape,
    pub batch_axis: usize,
    /// `None` for an input that nothing reads.
    pub slot: Option<Slot>,
}

pub(super) struct Plan {
    pub kernels: Kernels,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub steps: Vec<Step>,
    pub dictionary: Dictionary,
    /// The places that inputs and results take.
    pub places: usize,
    pub temporary: Temporary,
    /// Fewer rows than this run faster one at a time than as a block.
    pub least_block_rows: usize,
    /// The most rows in a block.
    pub block_rows: usize,
    /// Roughly how many nanoseconds a row takes in a large batch.
    pub cost: usize,
}

/// The rows of an input.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub port: usize,
    pub data: Data<'a>,
    /// The elements in a row, which may be more than the plan reads.
    pub stride: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Data<'a> {
    Numbers(*const u8),
    Texts(&'a Strings),
}

/// Memory for the rows of an output. Strings are written as their numbers, in `i64`.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub port: usize,
    pub start: *mut u8,
}

/// The buffers of one run.
#[derive(Clone, Copy)]
pub(super) struct Buffers<'a> {
    pub sources: &'a [Source<'a>],
    pub targets: &'a [Target],
}

// SAFETY: threads only read the sources, and each writes its own rows of the targets.
unsafe impl Sync for Buffers<'_> {}

impl Port {
    pub fn shape(&self, rows: usize) -> Shape {
        let mut shape = self.dims.clone();
        shape[self.batch_axis] = rows as i64;
        shape
    }
}

impl Plan {
    /// The lanes of a block that holds `rows`.
    #[inline]
    fn lanes(&self, rows: usize) -> usize {
        if rows < self.least_block_rows { 1 } else { rows.next_multiple_of(WIDEST_VECTOR) }
    }

    /// The words of memory that a run of this many rows needs.
    #[inline]
    pub fn memory_size(&self, rows: usize) -> usize {
        let lanes = self.lanes(rows.min(self.block_rows));
        let per_block = if lanes > 1 { self.temporary.per_block } else { 0 };
        self.places * lanes + (self.temporary.per_lane * lanes + per_block).div_ceil(size_of::<u64>()) * 2
    }

    /// Computes at most [`Self::block_rows`] rows.
    ///
    /// # Safety
    /// `buffers` has a source for every input that has a slot. Each source and target holds `rows` of its port's
    /// dtype, and no other thread uses those rows of the targets.
    #[inline]
    pub unsafe fn run(
        &self,
        buffers: Buffers<'_>,
        mut rows: Range<usize>,
        memory: &mut [Word],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.lanes(rows.len()) {
                1 => rows.try_for_each(|row| self.run_block(buffers, row..row + 1, 1, memory)),
                lanes => self.run_block(buffers, rows, lanes, memory),
            }
        }
    }

    #[inline(always)]
    unsafe fn run_block(
        &self,
        buffers: Buffers<'_>,
        rows: Range<usize>,
        lanes: usize,
        memory: &mut [Word],
    ) -> Result<()> {
        for source in buffers.sources {
            // SAFETY: the promise of `run`.
            unsafe { self.load(source, rows.clone(), lanes, memory) };
        }
        for step in &self.steps {
            let (earlier, rest) = memory.split_at_mut(step.place * lanes);
            (step.compute)(Block { memory: earlier, lanes, rows: rows.len() }, rest)
                .map_err(|rejection| self.explain(&rejection, buffers, rows.start))?;
        }
        for target in buffers.targets {
            // SAFETY: the promise of `run`.
            unsafe { self.store(target, rows.start, Block { memory, lanes, rows: rows.len() }) };
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn load(&self, source: &Source<'_>, rows: Range<usize>, lanes: usize, memory: &mut [Word]) {
        let input = &self.inputs[source.port];
        let Some(Slot { place, width }) = input.slot else { return };
        let (memory, stride) = (&mut memory[place * lanes..], source.stride);
        let (elements, size) = (rows.start * stride..rows.end * stride, [rows.len(), width]);
        let mut convert = |element: &dyn Fn(usize, usize) -> i64| {
            let columns: &mut [i64] = bytemuck::cast_slice_mut(&mut memory[..2 * width * lanes]);
            for (column, lanes) in columns.chunks_exact_mut(lanes).enumerate() {
                for (value, row) in lanes.iter_mut().zip(rows.clone()) {
                    *value = element(row * stride + column, column);
                }
            }
        };
        // SAFETY: the source holds these rows, of the input's dtype.
        unsafe {
            match (source.data, input.dtype) {
                (Data::Texts(texts), _) => convert(&|at, column| {
                    let known = self.dictionary.number_of(texts.get(at).unwrap_or_default());
                    known.unwrap_or(!((place + 2 * column) as i64))
                }),
                (Data::Numbers(start), DType::Int32) => {
                    convert(&|at, _| start.cast::<i32>().add(at).read().into())
                }
                (Data::Numbers(start), DType::Bool) => convert(&|at, _| (start.add(at).read() != 0).into()),
                (Data::Numbers(start), DType::Float32) => {
                    self.to_columns::<u32>(part(start.cast_mut(), elements), stride, size, memory, lanes);
                }
                (Data::Numbers(start), _) => {
                    self.to_columns::<u64>(part(start.cast_mut(), elements), stride, size, memory, lanes);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn to_columns<T: SimdIntElement + bytemuck::Pod>(
        &self,
        rows: *const [T],
        stride: usize,
        [count, width]: [usize; 2],
        memory: &mut [Word],
        lanes: usize,
    ) {
        // SAFETY: the caller's promise.
        let rows = unsafe { &*rows };
        let columns: &mut [T] = bytemuck::cast_slice_mut(&mut memory[..width * lanes * size_of::<T>() / 4]);
        if lanes == 1 {
            return columns.copy_from_slice(&rows[..width]);
        }
        self.kernels.transpose((rows, stride), (columns, lanes), [count, width]);
        if count < lanes {
            // What was there may be denormal, which is slow to compute with.
            columns.chunks_exact_mut(lanes).for_each(|column| column[count..].fill(T::default()));
        }
    }

    #[inline(always)]
    unsafe fn store(&self, target: &Target, first_row: usize, block: Block<'_>) {
        let output = &self.outputs[target.port];
        let Some(slot) = output.slot else { return };
        let elements = first_row * slot.width..(first_row + block.rows) * slot.width;
        let integers = || {
            let columns = block.read::<i64>(slot);
            (0..block.rows).flat_map(move |row| columns[row..].iter().step_by(block.lanes))
        };
        // SAFETY: the target holds these rows, of the output's dtype, and they are this thread's alone.
        unsafe {
            match output.dtype {
                DType::Float32 => self.to_rows::<u32>(block, slot, &mut *part(target.start, elements)),
                DType::Int32 => {
                    let rows = &mut *part::<i32>(target.start, elements);
                    rows.iter_mut().zip(integers()).for_each(|(to, &from)| *to = from as i32);
                }
                DType::Bool => {
                    let rows = &mut *part::<u8>(target.start, elements);
                    rows.iter_mut().zip(integers()).for_each(|(to, &from)| *to = from as u8);
                }
                _ => self.to_rows::<u64>(block, slot, &mut *part(target.start, elements)),
            }
        }
    }

    #[inline(always)]
    fn to_rows<T: SimdIntElement + bytemuck::Pod>(&self, block: Block<'_>, slot: Slot, rows: &mut [T]) {
        let columns = block.read::<T>(slot);
        if block.lanes == 1 || slot.width == 1 {
            return rows.copy_from_slice(&columns[..rows.len()]);
        }
        self.kernels.transpose((columns, block.lanes), (rows, slot.width), [slot.width, block.rows]);
    }

    /// The string that has this number in a row, with the name of its input if the model does not know it.
    pub fn text<'a>(
        &'a self,
        number: i64,
        sources: &[Source<'a>],
        row: usize,
    ) -> (&'a [u8], Option<&'a str>) {
        let of_input = |source: &Source<'a>| {
            let (input, Data::Texts(texts)) = (&self.inputs[source.port], source.data) else { return None };
            let slot = input.slot?;
            let column = (!number as usize).checked_sub(slot.place)? / 2;
            let text = texts.get(row * source.stride + column).filter(|_| column < slot.width)?;
            Some((text, Some(input.name.as_str())))
        };
        let known = self.dictionary.text_of(number).map(|text: &Bytes| (&text[..], None));
        known.or_else(|| sources.iter().find_map(of_input)).unwrap_or_default()
    }

    #[cold]
    fn explain(&self, rejection: &Rejection, buffers: Buffers<'_>, first_row: usize) -> Error {
        let (row, reason) = (first_row + rejection.lane, rejection.reason);
        if !rejection.is_text {
            return error!(Engine, "row {row}: {} {reason}", rejection.value);
        }
        let (text, input) = self.text(rejection.value, buffers.sources, row);
        let error = error!(Engine, "row {row}: {:?} {reason}", String::from_utf8_lossy(text));
        input.into_iter().fold(error, Error::in_input)
    }
}

/// These elements of an array.
#[inline(always)]
fn part<T>(start: *mut u8, elements: Range<usize>) -> *mut [T] {
    std::ptr::slice_from_raw_parts_mut(start.cast::<T>().wrapping_add(elements.start), elements.len())
}
