//! The built-in engine's trees inside ONNX Runtime: each tree ensemble node becomes a custom operator.

use std::ffi::{CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use ort::sys::{self, OrtCustomOp};

use super::api::{Owned, c_text, call, create, fetch, slice};
use super::describe::{raw_dtype, read_dtype};
use crate::blob::{ReadGuard, Shape};
use crate::engine::builtin::Builtin;
use crate::engine::{Control, Engine, Feed, Results};
use crate::error::{Error, Result};
use crate::format::OnnxCode;
use crate::format::onnx::forest::replace::{self, DOMAIN};
use crate::options::SessionConfig;
use crate::{Blob, DType, Status, element_count};

/// The custom operators of one session, which they must outlive.
pub(super) struct Forests {
    pub domain: Owned<sys::OrtCustomOpDomain>,
    #[expect(clippy::vec_box, reason = "the runtime keeps their addresses")]
    _operators: Vec<Box<Operator>>,
}

/// It starts with the runtime's table of functions, so that a pointer to the table is a pointer to this.
#[repr(C)]
struct Operator {
    table: OrtCustomOp,
    name: CString,
    engine: Builtin,
}

impl Forests {
    /// The operators, and the model that uses them. `None` if the built-in engine can run none of its forests.
    pub fn extract(code: &OnnxCode, config: &SessionConfig) -> Result<Option<(Self, OnnxCode)>> {
        let mut operators = Vec::new();
        let edited = replace::with_custom_operators(code, |node, dtype, name| {
            let engine = match Builtin::compile_forest(node, dtype, config) {
                Err(error) if error.status() == Status::Unsupported => return Ok(None),
                engine => engine?,
            };
            let outputs = engine.description().outputs.clone();
            operators.push(Box::new(Operator { table: table(), name: c_text(name)?, engine }));
            Ok(Some(outputs))
        })?;
        let Some(edited) = edited else { return Ok(None) };
        super::runtime::get()?;
        // SAFETY: the runtime copies the name, and the operators outlive the domain.
        let domain = unsafe {
            let domain = create!(CreateCustomOpDomain(c_text(DOMAIN)?.as_ptr()))?;
            for operator in &operators {
                call!(CustomOpDomain_Add(domain.0, ptr::from_ref::<Operator>(operator).cast()))?;
            }
            domain
        };
        Ok(Some((Self { domain, _operators: operators }, edited)))
    }
}

fn table() -> OrtCustomOp {
    type Table = *const OrtCustomOp;
    fn own<'a>(table: Table) -> &'a Operator {
        // SAFETY: the runtime passes back the pointer that it was given, while the session lives.
        unsafe { &*table.cast() }
    }
    extern "system" fn name(table: Table) -> *const c_char {
        own(table).name.as_ptr()
    }
    extern "system" fn provider(_: Table) -> *const c_char {
        ptr::null()
    }
    extern "system" fn input_count(_: Table) -> usize {
        1
    }
    extern "system" fn output_count(table: Table) -> usize {
        own(table).engine.description().outputs.len()
    }
    extern "system" fn input_type(table: Table, at: usize) -> sys::ONNXTensorElementDataType {
        raw_dtype(own(table).engine.description().inputs[at].ty.dtype().unwrap_or(DType::Float32))
    }
    extern "system" fn output_type(table: Table, at: usize) -> sys::ONNXTensorElementDataType {
        raw_dtype(own(table).engine.description().outputs[at].ty.dtype().unwrap_or(DType::Float32))
    }
    extern "system" fn is_required(_: Table, _: usize) -> sys::OrtCustomOpInputOutputCharacteristic {
        sys::OrtCustomOpInputOutputCharacteristic::INPUT_OUTPUT_REQUIRED
    }
    extern "system" fn memory_type(_: Table, _: usize) -> sys::OrtMemType {
        sys::OrtMemType::OrtMemTypeDefault
    }
    unsafe extern "system" fn create_kernel(
        table: Table,
        _: *const sys::OrtApi,
        _: *const sys::OrtKernelInfo,
        kernel: *mut *mut c_void,
    ) -> sys::OrtStatusPtr {
        // SAFETY: the runtime gives a place for the kernel, which is the operator itself.
        unsafe { kernel.write(table.cast_mut().cast()) };
        sys::OrtStatusPtr(ptr::null_mut())
    }
    extern "system" fn destroy_kernel(_: *mut c_void) {}
    unsafe extern "system" fn compute(
        kernel: *mut c_void,
        context: *mut sys::OrtKernelContext,
    ) -> sys::OrtStatusPtr {
        // SAFETY: the context is live during this call.
        let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { own(kernel.cast()).run(context) }));
        match outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
            Ok(()) => sys::OrtStatusPtr(ptr::null_mut()),
            // SAFETY: the runtime copies the message, and frees the status.
            Err(error) => unsafe {
                (ort::api().CreateStatus)(
                    sys::OrtErrorCode::ORT_FAIL,
                    c_text(error.message()).unwrap_or_default().as_ptr(),
                )
            },
        }
    }
    OrtCustomOp {
        // The first version of the API in which a kernel can fail. The runtime reads no later field.
        version: 16,
        GetName: Some(name),
        GetExecutionProviderType: Some(provider),
        GetInputTypeCount: Some(input_count),
        GetOutputTypeCount: Some(output_count),
        GetInputType: Some(input_type),
        GetOutputType: Some(output_type),
        GetInputCharacteristic: Some(is_required),
        GetOutputCharacteristic: Some(is_required),
        GetInputMemoryType: Some(memory_type),
        CreateKernelV2: Some(create_kernel),
        KernelComputeV2: Some(compute),
        KernelDestroy: Some(destroy_kernel),
        // SAFETY: every other field is an optional function.
        ..unsafe { std::mem::zeroed() }
    }
}

impl Operator {
    /// # Safety
    /// `context` is that of a running kernel of this operator.
    unsafe fn run(&self, context: *mut sys::OrtKernelContext) -> Result<()> {
        // SAFETY: the input is a tensor of numbers that outlives this call, and each output is made with the shape
        // and dtype of the result that is copied into it.
        unsafe {
            let (input, mut sizes, mut rank) = (fetch!(KernelContext_GetInput(context, 0))?, ptr::null(), 0);
            let dtype = read_dtype(|out| {
                call!(GetTensorElementTypeAndShapeDataReference(input, out, &mut sizes, &mut rank))
            })?;
            // A list is one row.
            let shape = if let &[width] = slice(sizes, rank) {
                Shape::from_slice(&[1, width])
            } else {
                slice(sizes, rank).into()
            };
            let start = fetch!(GetTensorMutableData(input.cast_mut()))?;
            let blob = Blob::borrow(dtype, &shape, start.cast(), dtype.size_of(element_count(&shape)?)?)?;
            let (feed, mut results) =
                (Feed { position: 0, port: 0, blob: ReadGuard::new(blob)? }, Results::new());
            let ports = &[0, 1][..self.engine.description().outputs.len()];
            self.engine.run(&[feed], ports, Control::default(), &mut results)?;
            for (port, result) in results.iter().enumerate() {
                let shape = result.shape();
                let output = fetch!(KernelContext_GetOutput(context, port, shape.as_ptr(), shape.len()))?;
                if result.is_plain() {
                    fetch!(GetTensorMutableData(output))?
                        .copy_from_nonoverlapping(result.data().cast(), result.size());
                } else {
                    super::values::fill_strings(output, &*result.strings()?)?;
                }
            }
        }
        Ok(())
    }
}
