//! Every option: its scope, key, type, default, meaning and handling. Keys are only ever added.

use super::OptionType::{Blob, Bool, Choice, Integer, List, Number, PathOrBytes, Text};
use super::Scope::{Image, Package, Process, Run, Session};
use super::{OptionType, Scope};

/// One row of the option table. A key that ends in `<...>` stands for a family, such as `dim.batch`.
#[derive(Debug)]
#[non_exhaustive]
pub struct OptionInfo {
    /// Which kind of options takes it.
    pub scope: Scope,
    /// Its key.
    pub key: &'static str,
    /// The values that it takes.
    pub ty: OptionType,
    /// Its value when it is not set; empty for none.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
    flags: u8,
}

/// Its text is a path, or a list of paths. They are made absolute when the options are used.
pub(super) const PATH: u8 = 1;
/// It can name files or native code, so a package sets it only if the caller trusts the package.
pub(super) const NEEDS_TRUST: u8 = 1 << 1;
/// It is about this machine or about the model's source files, so `pack` does not store it.
pub(super) const NOT_PACKED: u8 = 1 << 2;
/// It can change the optimised model, so it is part of the key in `cache_dir`.
pub(super) const CACHE_KEY: u8 = 1 << 3;
/// A reload cannot change it.
pub(super) const FIXED_AT_OPEN: u8 = 1 << 4;
/// It supplies a file of one model, so a reload does not inherit it.
pub(super) const SIDE_FILE: u8 = 1 << 5;
/// The same, but only when it is given as bytes.
pub(super) const SIDE_FILE_AS_BYTES: u8 = 1 << 6;
/// The handling of most paths.
const LOCAL_PATH: u8 = PATH | NEEDS_TRUST | NOT_PACKED;

const fn option(
    scope: Scope,
    key: &'static str,
    ty: OptionType,
    default: &'static str,
    flags: u8,
    help: &'static str,
) -> OptionInfo {
    OptionInfo { scope, key, ty, default, help, flags }
}

impl OptionInfo {
    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

const LOG_LEVELS: OptionType = Choice(&["debug", "info", "warning", "error", "off"]);
const THREADS: OptionType = Integer(0, 1024);
const BYTES: OptionType = Integer(0, i64::MAX);
const PIXELS: OptionType = Integer(0, 1 << 16);

/// The option table.
#[rustfmt::skip]
pub static OPTIONS: &[OptionInfo] = &[
    option(Session, "engine", Choice(&["auto", "builtin", "onnxruntime"]), "auto", 0, "Which engine runs an ONNX graph. `auto` takes the built-in one where it is faster, unless another option needs ONNX Runtime."),
    option(Session, "threads", THREADS, "0", 0, "Threads within one operator, the caller's included. 0 takes the shared pool if there is one, else the CPUs that affinity and the cgroup quota allow."),
    option(Session, "inter_threads", THREADS, "0", 0, "Threads between operators when `execution_mode` is `parallel`. 0 takes the usable CPUs."),
    option(Session, "execution_mode", Choice(&["sequential", "parallel"]), "sequential", CACHE_KEY, "Whether independent operators of one run may overlap."),
    option(Session, "optimization", Choice(&["none", "basic", "extended", "all"]), "all", CACHE_KEY, "How far the engine rewrites the graph at load."),
    option(Session, "arena", Bool, "true", 0, "Reuse large blocks of memory between runs. Off, the engine calls `malloc` each time and `arena_limit` does not apply to it."),
    option(Session, "memory_pattern", Bool, "true", 0, "Plan a run's memory from earlier runs of the same shapes."),
    option(Session, "deterministic", Bool, "false", CACHE_KEY, "Prefer kernels whose results do not vary between runs."),
    option(Session, "strict_symbols", Bool, "false", 0, "Refuse inputs that give one symbol two sizes. Off, a disagreement is reported only if the engine fails."),
    option(Session, "dense_maps", Bool, "false", 0, "Give a classifier's ZipMap output as one `[rows, classes]` tensor, with the labels on its spec."),
    option(Session, "image.<key>", Text, "", NOT_PACKED, "An image option, laid over the model's own transform or over what its input implies. With a transform, that input takes image files."),
    option(Session, "labels.<output>", List, "", NOT_PACKED, "The names of the classes whose scores this output holds, in their order. A package stores them."),
    option(Session, "dim.<symbol>", Integer(0, i64::MAX), "", CACHE_KEY, "Fixes a symbolic dim to this size."),
    option(Session, "feature_names", List, "", 0, "The names of the features of a model's only input, in order, by which it takes a table's columns. Unset, they are the model's own."),
    option(Session, "fill_null", Text, "", 0, "What a null in a table becomes, for inputs that are not floats. It may be set to empty text. Unset, such a null is an error."),
    option(Session, "fill_null.<column>", Text, "", 0, "What a null in this column becomes, for an input of any dtype."),
    option(Session, "unseen_category", Choice(&["missing", "error"]), "", 0, "What a value in a table is if the model's categories lack it. Unset, it is an error for an XGBoost model, as in XGBoost, and else missing."),
    option(Session, "provider", List, "cpu", 0, "Execution providers in order of preference. One that is unavailable is an error, unless a later one works."),
    option(Session, "provider.<name.setting>", Text, "", NEEDS_TRUST, "A setting of one provider, such as `provider.cuda.device_id`."),
    option(Session, "plugins", List, "", LOCAL_PATH, "Paths of plugin provider libraries to register."),
    option(Session, "custom_ops", List, "", LOCAL_PATH, "Paths of custom operator libraries."),
    option(Session, "config.<key>", Text, "", NEEDS_TRUST | CACHE_KEY, "A raw session config entry of ONNX Runtime."),
    option(Session, "initializer.<name>", Blob, "", 0, "Replaces a weight of the model with this tensor, or gives one that a Caffe net's weights lack."),
    option(Session, "external_data.<file>", PathOrBytes, "", LOCAL_PATH | SIDE_FILE, "The contents of a file of external weights, under the name that the model uses for it."),
    option(Session, "cache_dir", Text, "", LOCAL_PATH, "A folder that keeps the optimised, prepacked model for faster loads."),
    option(Session, "save_optimized", Text, "", LOCAL_PATH, "Saves the optimised model to this path at load; a name that ends in `.ort` gives the ORT format."),
    option(Session, "save_onnx", Text, "", LOCAL_PATH, "Saves the ONNX graph, before optimisation, to this path at load. This converts an XGBoost, LightGBM or Caffe model."),
    option(Session, "profile", Text, "", LOCAL_PATH, "Records a Chrome trace, written to this path when profiling is ended or the session is closed."),
    option(Session, "log_level", LOG_LEVELS, "", 0, "The least severe messages to log. Unset, it is that of the process."),
    option(Session, "log_verbosity", Integer(0, 100), "0", 0, "The detail of `debug` messages."),
    option(Session, "max_batch", Integer(0, 1 << 20), "0", FIXED_AT_OPEN, "Joins concurrent runs along axis 0, up to this many rows. 0 and 1 turn batching off."),
    option(Session, "assume_independent_rows", Bool, "false", 0, "Take the rows to be independent, whatever the graph shows, and batch without a probe."),
    option(Session, "max_queue", Integer(1, 1 << 24), "1024", FIXED_AT_OPEN, "How many async or batched runs may wait. One more gets the overloaded status."),
    option(Session, "concurrency", THREADS, "0", FIXED_AT_OPEN, "How many async runs or batches execute at once. 0 takes the usable CPUs divided by `threads`. A PyTorch or Python model gets this many workers, and one for 0."),
    option(Session, "isolated", Bool, "false", 0, "Runs the model in a worker process, so that a fault in the engine cannot kill the host."),
    option(Session, "worker_memory", BYTES, "0", 0, "Caps the private memory of each worker of an isolated session or a Python model, in bytes. 0 is no cap."),
    option(Session, "expose", List, "", 0, "Inner blobs to offer as outputs, after the model's own."),
    option(Session, "weights", PathOrBytes, "", LOCAL_PATH | SIDE_FILE_AS_BYTES, "A Caffe net's `.caffemodel` or `.caffemodel.h5`."),
    option(Session, "input_shape.<name>", List, "", NOT_PACKED, "The shape of a Caffe data layer's input, where the net does not state it."),
    option(Session, "stages", List, "", NOT_PACKED, "The stages that a Caffe net's `include` and `exclude` rules see, besides those of its own `state`."),
    option(Session, "init_ops", List, "", NOT_PACKED, "Operators of a TensorFlow graph to run once, in this order, when it opens."),
    option(Session, "signature", Text, "serving_default", NOT_PACKED, "The signature to serve from a bare TensorFlow SavedModel."),
    option(Session, "model_file", Text, "", NEEDS_TRUST | NOT_PACKED, "The ONNX file to run from a Hugging Face folder, such as `model_quantized.onnx`. Unset, it is `model.onnx` or the only one."),
    option(Session, "pooling", Choice(&["mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"]), "", 0, "How a text model's vectors for tokens become one embedding. Unset, it is what the folder says."),
    option(Session, "normalize", Bool, "", 0, "Scale a text model's embeddings to length 1. Unset, it is what the folder says."),
    option(Session, "max_length", Integer(0, 1 << 24), "0", 0, "Cuts each text, or pair of texts, to this many tokens, the special ones included. 0 takes the folder's limit."),
    option(Session, "prompt", Text, "", 0, "Put before each text. Unset, it is the folder's default prompt; set to empty text, there is none."),
    option(Session, "prompt_name", Text, "", 0, "Which of the folder's prompts to put before each text, such as `query`, unless `prompt` gives one."),
    option(Session, "python", Text, "", NEEDS_TRUST | NOT_PACKED, "The interpreter, or the folder of the environment, that runs a PyTorch or Python model. Unset, it is `FERRULE_PYTHON`."),
    option(Session, "device", Text, "", NOT_PACKED, "PyTorch's device for a PyTorch or Python model, such as `cuda:0`. Unset, it is the CPU."),
    option(Session, "input_spec.<name>", Text, "", NOT_PACKED, "The type of an input of a bare PyTorch file, such as `int64[batch, 128]`, in place of what the file says."),
    option(Session, "output_spec.<name>", Text, "", NOT_PACKED, "The type of an output of a bare PyTorch file, in place of what the file says."),
    option(Session, "ignore_versions", Bool, "false", NEEDS_TRUST | NOT_PACKED, "Opens a package, with a warning, though its `platform_version_semver` or `requirements.lock` asks for other versions than are installed."),
    option(Session, "trust_package", Bool, "false", NEEDS_TRUST | NOT_PACKED, "Lets a PyTorch or Python model run, and lets a package load its custom operators and set options that name files or native code."),
    option(Session, "max_package_size", BYTES, "17179869184", NEEDS_TRUST | NOT_PACKED, "The most bytes that a package may expand to."),

    option(Run, "tag", Text, "", 0, "Marks this run's log messages."),
    option(Run, "log_level", LOG_LEVELS, "", 0, "The least severe messages to log. Unset, it is that of the session."),
    option(Run, "log_verbosity", Integer(0, 100), "0", 0, "The detail of `debug` messages."),
    option(Run, "config.<key>", Text, "", 0, "A raw run config entry of ONNX Runtime."),
    option(Run, "adapters", List, "", PATH, "Paths of LoRA adapters (`.onnx_adapter`) to apply. Each is read once, when it is set."),
    option(Run, "prompt", Text, "", 0, "Put before each text that a text model gets, in place of the session's prompt."),
    option(Run, "prompt_name", Text, "", 0, "Which of a text model's prompts to use in place of the session's, unless `prompt` gives one."),
    option(Run, "terminate", Bool, "false", 0, "While true, runs that use these options stop with the cancelled status. May be set from any thread."),

    option(Process, "log_level", LOG_LEVELS, "off", 0, "The least severe messages to log, for sessions opened later and for the runtime itself. Importing the Python package sets it to `warning`."),
    option(Process, "shared_pool_threads", THREADS, "0", 0, "Gives all sessions that do not set `threads` one pool of this size. Set it before the first session."),
    option(Process, "arena_limit", BYTES, "0", 0, "Caps the bytes that blobs, weights and runs hold in blocks of 64 KiB and more. 0 is no cap."),
    option(Process, "plugins", List, "", PATH, "Paths of plugin provider libraries to register."),
    option(Process, "tensorflow", Text, "", PATH, "The TensorFlow C library to use when `FERRULE_TENSORFLOW` is not set."),
    option(Process, "python", Text, "", 0, "The interpreter to use when neither the session's option `python` nor `FERRULE_PYTHON` is set. Importing the Python package sets it to its own."),

    option(Image, "like", Choice(&["torchvision", "transformers", "opencv"]), "", 0, "Follows this library's resize, crop and units. With `torchvision` and `transformers`, `scale` is 1/255 unless set, and comes before `mean`. With `opencv`, `color` is `bgr` unless set."),
    option(Image, "width", PIXELS, "0", 0, "Resizes to this width, with `height`. 0 keeps the size."),
    option(Image, "height", PIXELS, "0", 0, "Resizes to this height, with `width`. 0 keeps the size."),
    option(Image, "shorter_side", PIXELS, "0", 0, "Resizes so that the shorter side has this length, keeping the proportions."),
    option(Image, "filter", Choice(&["nearest", "linear", "bilinear", "bicubic"]), "bilinear", 0, "The resize filter. `bilinear` and `bicubic` smooth when shrinking, as Pillow does; `linear` does not, as OpenCV's default."),
    option(Image, "crop_width", PIXELS, "0", 0, "Keeps the centre at this width, after resizing. 0 keeps all."),
    option(Image, "crop_height", PIXELS, "0", 0, "Keeps the centre at this height, after resizing. 0 keeps all."),
    option(Image, "mirror", Bool, "false", 0, "Swaps left and right."),
    option(Image, "color", Choice(&["rgb", "bgr", "gray"]), "rgb", 0, "The channels of the result."),
    option(Image, "mean", List, "", 0, "Subtracted from pixels of 0 to 255, unless `like` scales them first: one number, or one a channel in the order of `color`."),
    option(Image, "mean_file", PathOrBytes, "", LOCAL_PATH, "A Caffe mean image (`.binaryproto`, in BGR order) to subtract. It is cropped at its centre to the size of the result."),
    option(Image, "scale", Number, "1", 0, "Multiplies each value after the mean is subtracted, unless `like` says before."),
    option(Image, "deviation", List, "", 0, "Divides each value last: one number, or one a channel."),
    option(Image, "layout", Choice(&["nchw", "nhwc"]), "nchw", 0, "The order of the result's axes."),
    option(Image, "inherit", Bool, "true", 0, "When a session makes the transform for an input, start from the model's own transform. Off, start from the input's spec alone."),
    option(Image, "max_pixels", Integer(1, i64::MAX), "134217728", 0, "Refuses an image with more pixels than this, before decoding it."),
    option(Image, "threads", THREADS, "0", 0, "Threads over the batch. 0 takes the usable CPUs."),

    option(Package, "name", Text, "", 0, "The package's name. Unset, it is the model file's."),
    option(Package, "rename.<name>", Text, "", 0, "A friendlier name for an input or output of the model."),
    option(Package, "dims.<name>", List, "", 0, "Tighter dims for an input or output, by its packaged name: sizes, symbols, or `?` for any."),
    option(Package, "test_input.<case.name>", Blob, "", 0, "An input of a test case, such as `test_input.0.x`."),
    option(Package, "test_row.<case.column>", Text, "", 0, "A cell of a test case that is one row of a table, such as `test_row.0.age`. Empty is a missing number."),
    option(Package, "test_output.<case.name>", Blob, "", 0, "An expected output of a test case. A case with none records what the model gives when it is packed."),
    option(Package, "tolerance", Number, "0.0001", 0, "A float in the self-check may be off by this, times one plus its size."),
];
