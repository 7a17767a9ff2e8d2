//! From a table to a model's inputs: which columns the model wants, and how each becomes part of a tensor.
//!
//! This happens on the caller's thread before a run is checked. So the queue, a batch and a worker see only tensors.

mod categories;
mod matching;
mod names;
mod numbers;
mod shape;
mod strings;

use std::collections::BTreeMap;

use categories::Categories;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::error::{Error, Result, bail, error, suggest};
use crate::options::TableConfig;
use crate::table::{Column, Value};
use crate::{Blob, DType, Dim, Spec, Table, Type};

/// The metadata in which a model lists its features: JSON, with one name or one list of categories for each.
const FEATURE_NAMES: &str = "custom.feature_names";
const CATEGORIES: &str = "custom.categories";

/// A column of a table, and the input that it feeds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnMatch {
    /// The column's position in the table.
    pub column: usize,
    /// The input's position in the session.
    pub input: usize,
    /// The input's dtype.
    pub dtype: DType,
    /// The categories of its feature in the order of their codes, as a `string` or `float64` tensor.
    pub categories: Option<Blob>,
    /// Whether a value that is not among the categories is an error, rather than missing.
    pub refuses_unseen: bool,
    /// What a null becomes by the `fill_null` options, as a scalar of `dtype`. `None` if they do not say.
    pub fill: Option<Blob>,
}

impl ColumnMatch {
    /// Whether text in this column is used as it is, rather than parsed as a number.
    pub fn takes_text(&self) -> bool {
        [Some(self.dtype), self.categories.as_ref().and_then(Blob::dtype)].contains(&Some(DType::String))
    }
}

/// What a model wants of a table.
pub(crate) struct Columns {
    inputs: Vec<Input>,
    input_positions: FxHashMap<Box<str>, usize>,
    /// The position of the only required input. That one may be fed by several columns.
    matrix: Option<usize>,
    /// The names of that input's features, or none.
    feature_names: Vec<String>,
    feature_positions: FxHashMap<Box<str>, usize>,
    /// By feature, or empty.
    categories: Vec<Option<Categories>>,
    /// Why the model's own list of features cannot be used. It does not stop runs on tensors.
    bad_features: Option<Error>,
    /// Whether the training library read categorical columns as codes, rather than as their values.
    reads_codes: bool,
    config: TableConfig,
}

struct Input {
    spec: Spec,
    /// The dtype and dims, if it is a dense tensor.
    tensor: Option<(DType, Option<Vec<Dim>>)>,
}

/// A column on its way into an input.
#[derive(Clone, Copy)]
struct Source<'a> {
    position: usize,
    column: Column<'a>,
    input: usize,
    /// The name that the model knows the column by.
    name: &'a str,
    categories: Option<&'a Categories>,
}

/// In the order of the inputs, and of each one's features.
type Sources<'a> = Vec<Source<'a>>;

impl Columns {
    pub fn new(specs: &[Spec], metadata: &BTreeMap<String, String>, config: &TableConfig) -> Result<Self> {
        let mut required = (0..specs.len()).filter(|&position| !specs[position].optional);
        let mut columns = Self {
            inputs: specs.iter().map(Input::new).collect(),
            input_positions: positions(specs.iter().map(|spec| spec.name.as_str())),
            matrix: required.next().filter(|_| required.next().is_none()),
            feature_names: Vec::new(),
            feature_positions: FxHashMap::default(),
            categories: Vec::new(),
            bad_features: None,
            reads_codes: matches!(translated_from(metadata), Some("XGBoost" | "LightGBM")),
            config: config.clone(),
        };
        if !config.feature_names.is_empty() {
            columns.name_features(config.feature_names.clone()).map_err(|e| e.in_option("feature_names"))?;
        }
        if columns.matrix.is_some() {
            columns.bad_features = columns.read_features(metadata).err();
        }
        columns.check_fills()?;
        Ok(columns)
    }

    fn name_features(&mut self, names: Vec<String>) -> Result<()> {
        self.check_feature_count(names.len())?;
        let places = positions(names.iter().map(String::as_str));
        if let Some((name, _)) = names.iter().zip(0..).find(|&(name, at)| places[name.as_str()] != at) {
            bail!(BadArgument, "\"{name}\" is named twice");
        }
        (self.feature_names, self.feature_positions) = (names, places);
        Ok(())
    }

    fn check_feature_count(&self, count: usize) -> Result<()> {
        let Some(Input { spec, .. }) = self.matrix.map(|position| &self.inputs[position]) else {
            bail!(BadArgument, "only a model with one required input has features");
        };
        let named = Some(self.feature_names.len()).filter(|&named| named > 0);
        match named.or_else(|| shape::width(spec.ty.dims()?)) {
            Some(width) if width != count => {
                bail!(BadArgument, "it lists {count} features, but input \"{}\" has {width}", spec.name)
            }
            _ => Ok(()),
        }
    }

    fn read_features(&mut self, metadata: &BTreeMap<String, String>) -> Result<()> {
        let in_entry = |key: &'static str| {
            move |error: Error| {
                error
                    .context(format_args!("the model's metadata \"{key}\""))
                    .with_status(crate::Status::BadModel)
            }
        };
        if let Some(json) = metadata.get(FEATURE_NAMES).filter(|_| self.feature_names.is_empty()) {
            serde_json::from_str(json)
                .map_err(|cause| error!(BadModel, "it is not a JSON list of names: {cause}"))
                .and_then(|names| self.name_features(names))
                .map_err(in_entry(FEATURE_NAMES))
                .map_err(|error| error.followed_by("; set the option feature_names"))?;
        }
        if let Some(json) = metadata.get(CATEGORIES) {
            let by_default = || translated_from(metadata) == Some("XGBoost");
            let lists = Categories::parse_all(json, self.config.refuses_unseen.unwrap_or_else(by_default));
            let lists = lists.and_then(|lists| self.check_feature_count(lists.len()).map(|()| lists));
            self.categories = lists.map_err(in_entry(CATEGORIES))?;
        }
        Ok(())
    }

    /// Refuses a `fill_null.<column>` that is misspelt or does not fit, rather than wait for the first null.
    fn check_fills(&self) -> Result<()> {
        let input_names = self.inputs.iter().map(|input| input.spec.name.as_str());
        let known = || input_names.clone().chain(self.feature_names.iter().map(String::as_str));
        for (name, text) in &self.config.column_fills {
            let check = || {
                let Some(at) = known().position(|known| names::are_alike(known, name)) else {
                    // Columns that are taken in order may have any names.
                    if self.matrix.is_some() && self.feature_names.is_empty() {
                        return Ok(());
                    }
                    bail!(BadArgument, "the model has no such column; {}", suggest(name, known()));
                };
                let (input, categories) = match (at.checked_sub(self.inputs.len()), self.matrix) {
                    (Some(feature), Some(matrix)) => (matrix, self.categories_of(feature)),
                    _ => (at, None),
                };
                fill_of(text, self.inputs[input].tensor()?.0, categories).map(drop)
            };
            check().map_err(|error| error.in_option(&format!("fill_null.{name}")))?;
        }
        Ok(())
    }

    fn categories_of(&self, feature: usize) -> Option<&Categories> {
        self.categories.get(feature)?.as_ref()
    }

    /// Whether a table's tensors depend on more of the model than its specs, which a reload may change.
    pub fn has_features(&self) -> bool {
        !self.feature_names.is_empty() || !self.categories.is_empty()
    }

    /// The feature names, or else the names of the required inputs.
    pub fn names(&self) -> Vec<String> {
        if !self.feature_names.is_empty() {
            return self.feature_names.clone();
        }
        self.inputs.iter().filter(|input| !input.spec.optional).map(|input| input.spec.name.clone()).collect()
    }

    pub fn describe_matches(&self, table: &Table) -> Result<Vec<ColumnMatch>> {
        let describe = |source: Source<'_>| {
            let (dtype, _) = self.inputs[source.input].tensor()?;
            let fill = match self.fill_text(&source, dtype) {
                Some(text) => fill_of(text, dtype, source.categories).ok(),
                // `fill_null` says that nulls are expected, and those of a float input are NaN.
                None => {
                    self.config.fill.as_ref().and_then(|_| numbers::scalar(Value::Null, dtype, None).ok())
                }
            };
            Ok(ColumnMatch {
                column: source.position,
                input: source.input,
                dtype,
                categories: source.categories.map(Categories::to_blob).transpose()?,
                refuses_unseen: source.categories.is_some_and(|categories| categories.refuses_unseen),
                fill,
            })
        };
        self.match_table(table, &[])?.into_iter().map(describe).collect()
    }

    /// The tensor of each input that the table feeds, by position. Those in `given` are not looked for.
    pub fn convert(&self, table: &Table, given: &[usize]) -> Result<SmallVec<[(usize, Blob); 2]>> {
        let convert_input = |sources: &[Source<'_>]| {
            let (position, rows) = (sources[0].input, table.rows());
            let input = &self.inputs[position];
            let holds_files = |row| matches!(sources[0].column.value(row), Value::Text(_));
            let (dtype, dims) = match input.spec.takes_images && (0..rows).any(holds_files) {
                true => (DType::String, Some(&[Dim::Any][..])),
                false => input.tensor()?,
            };
            if self.reads_codes {
                sources.iter().try_for_each(categories::check_listed)?;
            }
            let tensor = shape::Plan::new(sources, dims, rows).and_then(|plan| match dtype {
                DType::String => strings::tensor(self, sources, &plan, rows),
                _ => numbers::tensor(self, sources, &plan, rows, dtype),
            });
            Ok((position, tensor.map_err(|error| error.with_name("input", &input.spec.name))?))
        };
        if table.rows() == 0 && table.column_count() == 0 {
            let wanted =
                self.inputs.iter().zip(0..).filter(|(input, at)| !input.spec.optional && !given.contains(at));
            return wanted.map(|(input, position)| Ok((position, input.empty()?))).collect();
        }
        self.match_table(table, given)?.chunk_by(|a, b| a.input == b.input).map(convert_input).collect()
    }

    /// The value that an option gives for a null in this column. `fill_null` itself leaves floats alone.
    fn fill_text(&self, source: &Source<'_>, dtype: DType) -> Option<&str> {
        let own = [source.name, &self.inputs[source.input].spec.name].into_iter().find_map(|name| {
            let fills = &self.config.column_fills;
            fills.get(name).or_else(|| Some(fills.iter().find(|(key, _)| names::are_alike(key, name))?.1))
        });
        own.or(self.config.fill.as_ref().filter(|_| !numbers::is_float(dtype))).map(String::as_str)
    }
}

impl Input {
    fn new(spec: &Spec) -> Self {
        let ty = if let Type::Optional(inner) = &spec.ty { inner } else { &spec.ty };
        let tensor = if let Type::Tensor(dtype, dims) = ty { Some((*dtype, dims.clone())) } else { None };
        Self { spec: spec.clone(), tensor }
    }

    fn tensor(&self) -> Result<(DType, Option<&[Dim]>)> {
        match &self.tensor {
            Some((dtype, dims)) if !matches!(dtype, DType::Complex64 | DType::Complex128) => {
                Ok((*dtype, dims.as_deref()))
            }
            _ => Err(error!(SpecMismatch, "a column cannot feed {}", self.spec.ty).in_input(&self.spec.name)),
        }
    }

    /// A tensor of no rows.
    fn empty(&self) -> Result<Blob> {
        let (dtype, dims) = self.tensor()?;
        Blob::zeros(dtype, &shape::without_rows(dims))
    }
}

impl Source<'_> {
    /// The same error, with the row and the column in both its message and its fields.
    #[cold]
    fn blame(&self, row: usize, error: Error) -> Error {
        error.in_column(self.column.name).at_index("row", row)
    }
}

/// The library whose file Ferrule translated into this graph. Its handling of categories is followed.
fn translated_from(metadata: &BTreeMap<String, String>) -> Option<&str> {
    (metadata.get("producer")? == "ferrule").then_some(metadata.get("graph_name")?)
}

/// The position of the first of each name.
fn positions<'a>(
    names: impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator,
) -> FxHashMap<Box<str>, usize> {
    names.enumerate().rev().map(|(position, name)| (name.into(), position)).collect()
}

/// An option's fill value as a scalar.
fn fill_of(text: &str, dtype: DType, categories: Option<&Categories>) -> Result<Blob> {
    match dtype {
        DType::String => Blob::from_strings(&[], [text].into_iter().collect()),
        _ => numbers::scalar(Value::Text(text.as_bytes()), dtype, categories),
    }
}

#[cold]
fn no_fill(dtype: DType) -> Error {
    error!(SpecMismatch, "it is null, which {dtype} cannot hold; set the option fill_null")
        .with_option("fill_null")
}
