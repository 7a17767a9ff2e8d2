//! The table of operators that the analysis follows. Any other gives "unknown".

use super::rules::{classic, elementwise, images, indexing, layout, products, reductions, sequences, shapes};
use super::step::Rule;
use crate::format::onnx::proto::Node;

/// These take one scale from the whole tensor.
pub const QUANTIZERS: [&str; 3] = ["DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"];
pub const QUANTIZES: &str = "takes one scale from the whole batch";

pub const RANDOM: [&str; 6] =
    ["Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"];

/// Operators that repeat a subgraph: ONNX's own, and those with which ONNX Runtime generates text.
pub const LOOPS: [&str; 7] =
    ["Loop", "Scan", "SequenceMap", "BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch"];

/// What an operator does to an input that depends on other rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Its outputs depend on them too.
    Computes,
    /// It may drop elements, or put them back in their own rows.
    Rearranges,
    /// It looks at no element.
    ReadsShape,
}

#[rustfmt::skip]
pub fn find(node: &Node) -> Option<(Kind, Rule)> {
    let computes = |rule: Rule| Some((Kind::Computes, rule));
    let rearranges = |rule: Rule| Some((Kind::Rearranges, rule));
    match &node.domain[..] {
        _ if node.is_default_domain() => match node.op() {
            "Abs" | "Acos" | "Acosh" | "Asin" | "Asinh" | "Atan" | "Atanh" | "BitwiseNot" | "Ceil" | "Celu"
            | "Cos" | "Cosh" | "Elu" | "Erf" | "Exp" | "Floor" | "Gelu" | "HardSigmoid" | "HardSwish"
            | "IsInf" | "IsNaN" | "LeakyRelu" | "Log" | "Mish" | "Neg" | "Not" | "Reciprocal"
            | "RegexFullMatch" | "Relu" | "Round" | "Selu" | "Shrink" | "Sigmoid" | "Sign" | "Sin" | "Sinh"
            | "Softplus" | "Softsign" | "Sqrt" | "Swish" | "Tan" | "Tanh" | "ThresholdedRelu" | "Add"
            | "And" | "BitShift" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "Clip" | "Div" | "Equal"
            | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "Max" | "Mean" | "Min" | "Mod" | "Mul"
            | "Or" | "PRelu" | "Pow" | "StringConcat" | "Sub" | "Sum" | "Where" | "Xor"
                => computes(elementwise::function),
            "Identity" => computes(elementwise::identity),
            "Cast" | "CastLike" => computes(elementwise::cast),
            "Dropout" => computes(elementwise::dropout),
            "QuantizeLinear" | "DequantizeLinear" => computes(elementwise::quantize),
            "DynamicQuantizeLinear" => computes(elementwise::quantize_weights),

            "Constant" => computes(shapes::constant),
            "Shape" => Some((Kind::ReadsShape, shapes::shape)),
            "Size" => Some((Kind::ReadsShape, shapes::size)),
            "ConstantOfShape" => rearranges(shapes::constant_of_shape),
            "Range" => rearranges(shapes::range),

            "Reshape" => rearranges(layout::reshape),
            "Flatten" => rearranges(layout::flatten),
            "Squeeze" => computes(layout::squeeze),
            "Unsqueeze" => computes(layout::unsqueeze),
            "Transpose" => rearranges(layout::transpose),
            "Expand" => rearranges(layout::expand),
            "Tile" => rearranges(layout::tile),
            "Concat" => rearranges(layout::concat),
            "Pad" => rearranges(layout::pad),

            "Slice" => rearranges(indexing::slice),
            "Split" => rearranges(indexing::split),
            "Gather" => rearranges(indexing::gather),
            "GatherElements" | "Scatter" | "ScatterElements" => rearranges(indexing::by_elements),
            "GatherND" => rearranges(indexing::gather_nd),
            "ScatterND" => rearranges(indexing::scatter_nd),
            "OneHot" => rearranges(indexing::one_hot),
            "Trilu" => rearranges(indexing::triangle),

            "MatMul" | "MatMulInteger" | "QLinearMatMul" => computes(products::matmul),
            "Gemm" => computes(products::gemm),
            "Einsum" => rearranges(products::einsum),

            "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMax" | "ReduceMean"
            | "ReduceMin" | "ReduceProd" | "ReduceSum" | "ReduceSumSquare" => computes(reductions::reduce),
            "ArgMax" | "ArgMin" => computes(reductions::arg_extreme),
            "TopK" => computes(reductions::top_k),
            "CumProd" | "CumSum" | "Hardmax" | "LogSoftmax" | "LpNormalization" | "MeanVarianceNormalization"
            | "Softmax" | "Unique" => computes(reductions::along_axes),
            "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization"
                => computes(reductions::layer_norm),
            "BatchNormalization" | "GroupNormalization" | "InstanceNormalization" | "LRN"
                => computes(images::per_image),
            "Conv" | "ConvInteger" | "ConvTranspose" | "QLinearConv" => computes(images::convolve),
            "AveragePool" | "LpPool" | "MaxPool" => computes(images::pool),
            "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => computes(images::global_pool),
            "DepthToSpace" | "GridSample" | "SpaceToDepth" => computes(images::resample),
            "Resize" | "Upsample" => rearranges(images::resize),
            "GRU" | "LSTM" | "RNN" => computes(sequences::recurrent),
            "Attention" => computes(sequences::attention),

            "StringNormalizer" => computes(classic::normalize_strings),
            "TfIdfVectorizer" => computes(classic::count_ngrams),
            _ => None,
        },
        b"ai.onnx.ml" => match node.op() {
            "Binarizer" | "CategoryMapper" | "LabelEncoder" => computes(elementwise::function),
            "Imputer" | "Scaler" => computes(classic::per_feature),
            "Normalizer" => computes(classic::normalize),
            "OneHotEncoder" => computes(classic::one_hot),
            "FeatureVectorizer" => computes(classic::join_features),
            "ArrayFeatureExtractor" => rearranges(classic::extract_features),
            "LinearClassifier" | "SVMClassifier" | "TreeEnsembleClassifier" => computes(classic::classify),
            "LinearRegressor" | "SVMRegressor" | "TreeEnsemble" | "TreeEnsembleRegressor"
                => computes(classic::regress),
            "ZipMap" => computes(classic::zip_map),
            _ => None,
        },
        b"com.microsoft" => match node.op() {
            "BiasGelu" | "FastGelu" | "Gelu" | "QLinearAdd" | "QLinearLeakyRelu" | "QLinearMul"
            | "QLinearSigmoid" | "QuickGelu" => computes(elementwise::function),
            "QuantizeLinear" | "DequantizeLinear" => computes(elementwise::quantize),
            "FusedMatMul" | "MatMulIntegerToFloat" => computes(products::matmul),
            "FusedGemm" | "QGemm" => computes(products::gemm),
            "MatMulBnb4" | "MatMulNBits" => computes(products::packed_matmul),
            "CDist" => computes(products::distances),
            "FusedConv" => computes(images::convolve),
            "QLinearAveragePool" => computes(images::pool),
            "QLinearGlobalAveragePool" => computes(images::global_pool),
            "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization"
                => computes(reductions::skip_layer_norm),
            "EmbedLayerNormalization" => computes(sequences::embed),
            "Attention" | "MultiHeadAttention" => computes(sequences::attention),
            "Tokenizer" => computes(classic::tokenize),
            _ => None,
        },
        _ => None,
    }
}

/// What a node does, if it takes statistics over its whole input wherever the rows are in it.
pub fn batch_statistics(node: &Node) -> Option<&'static str> {
    let trains = || {
        node.integer("training_mode") == Some(1) || node.outputs.iter().skip(1).any(|name| !name.is_empty())
    };
    match node.op() {
        op if QUANTIZERS.contains(&op) => Some(QUANTIZES),
        "BatchNormalization" if trains() => Some("is in training mode"),
        _ => None,
    }
}

/// Whether a node is known to give the same outputs for the same inputs, and to keep no state.
pub fn is_deterministic(node: &Node) -> bool {
    let may_train = node.op() == "Dropout" && node.inputs.len() > 2;
    let is_built_in = node.is_default_domain() || node.domain == "ai.onnx.ml" || find(node).is_some();
    is_built_in && !may_train && !RANDOM.contains(&node.op())
}
