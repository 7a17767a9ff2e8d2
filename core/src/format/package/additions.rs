//! What Ferrule adds to Neuropod's format, under the key `ferrule` of `config.json`.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::archive::Files;
use super::stages::{self, StageSettings};
use super::version::fits_version_1;
use crate::error::{Result, bail};
use crate::format::{Declared, StoredStage, TestCase};
use crate::options::Value;
use crate::spec::check;
use crate::{Blob, DType, Kind, Labels, Options, Scope, Spec, Status, Strings};

/// The bytes of every tensor that the additions hold, end to end.
const TENSORS: &str = "0/ferrule/tensors.bin";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object with format_version")]
pub(super) struct Additions {
    format_version: u64,
    /// The model's name for each input or output that the package renames.
    pub names: BTreeMap<String, String>,
    options: Settings,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<Settings>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    stages: StageSettings,
    /// By the model's name for the output.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, Vec<String>>,
    tests: Vec<Test>,
}

type Settings = BTreeMap<String, Setting>;

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "an option's value must be text, a number, true, false or a tensor")]
enum Setting {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
    Blob(Stored),
}

#[derive(Serialize, Deserialize)]
struct Test {
    name: String,
    tolerance: f64,
    inputs: BTreeMap<String, Stored>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    row: BTreeMap<String, String>,
    outputs: BTreeMap<String, Stored>,
}

/// A blob. Numbers are little-endian, and a string tensor gives the length of each element.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Stored {
    Tensor {
        dtype: String,
        shape: Vec<i64>,
        offset: usize,
        size: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        lengths: Vec<usize>,
    },
    Sparse {
        shape: Vec<i64>,
        parts: Vec<Stored>,
    },
    Sequence {
        parts: Vec<Stored>,
    },
    Map {
        parts: Vec<Stored>,
    },
    Absent,
}

/// The additions, ready for use.
pub(crate) struct Extras {
    pub options: Options,
    pub image: Option<Options>,
    pub stages: BTreeMap<String, StoredStage>,
    /// The class names that the graph does not hold, by the model's name for the output.
    pub labels: BTreeMap<String, Labels>,
    pub tests: Vec<TestCase>,
}

impl Extras {
    /// The earliest version that can hold them, so that as many releases as possible open the package.
    fn format_version(&self, declared: &Declared) -> u64 {
        // A case that starts from files does not fit the specs, which are all that version 1 knows.
        let specs: HashMap<&str, &Spec> =
            declared.inputs.iter().map(|(spec, _)| (&*spec.name, spec)).collect();
        let fits = |(name, blob): &(String, Blob)| {
            let is_absent = blob.kind() == Kind::Optional;
            specs.get(&**name).is_some_and(|spec| is_absent || check::value("input", spec, blob).is_ok())
        };
        let has_old_tests = self.tests.iter().all(|case| case.row.is_empty() && case.inputs.iter().all(fits));
        let has_old_options = std::iter::once(&self.options).chain(&self.image).all(fits_version_1);
        if has_old_tests && has_old_options && self.stages.is_empty() && self.labels.is_empty() {
            1
        } else {
            2
        }
    }
}

impl Additions {
    /// Describes `extras`, and puts their tensors in `files`.
    pub fn write(extras: &Extras, declared: &Declared, files: &mut Files) -> Result<Self> {
        let renamed = declared.inputs.iter().chain(&declared.outputs).filter(|(spec, own)| spec.name != *own);
        let names = renamed.map(|(spec, own)| (spec.name.clone(), own.clone())).collect();
        let mut writer = Writer(Vec::new());
        let options = writer.settings(&extras.options)?;
        let image = extras.image.as_ref().map(|image| writer.settings(image)).transpose()?;
        let mut tests = Vec::new();
        for TestCase { name, inputs, row, outputs, tolerance } in &extras.tests {
            let (inputs, outputs) = (writer.named(inputs)?, writer.named(outputs)?);
            tests.push(Test { name: name.clone(), tolerance: *tolerance, inputs, row: row.clone(), outputs });
        }
        if !writer.0.is_empty() {
            files.insert(TENSORS.into(), writer.0.into());
        }
        let stages = stages::write(&extras.stages, files)?;
        let labels = extras.labels.iter().map(|(name, labels)| (name.clone(), labels.to_strings())).collect();
        Ok(Self {
            format_version: extras.format_version(declared),
            names,
            options,
            image,
            stages,
            labels,
            tests,
        })
    }

    /// Decodes the additions. The session options are the package's defaults, with the `caller`'s laid over them.
    pub fn read(&self, files: &Files, caller: &Options) -> Result<Extras> {
        let bytes = files.get(TENSORS).cloned().unwrap_or_default();
        let mut reader = Reader { unread: bytes.len(), bytes, caller };
        let options = reader.settings(Scope::Session, &self.options)?.under_caller(caller);
        let image = self.image.as_ref().map(|image| reader.settings(Scope::Image, image)).transpose()?;
        let mut tests = Vec::new();
        for Test { name, tolerance, inputs, row, outputs } in &self.tests {
            let (inputs, outputs) = (reader.named(inputs)?, reader.named(outputs)?);
            tests.push(TestCase {
                name: name.clone(),
                inputs,
                row: row.clone(),
                outputs,
                tolerance: *tolerance,
            });
        }
        let labels = self.labels.iter().map(|(name, labels)| (name.clone(), Labels::Strings(labels.clone())));
        Ok(Extras {
            options,
            image,
            stages: stages::read(&self.stages, files)?,
            labels: labels.collect(),
            tests,
        })
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn settings(&mut self, options: &Options) -> Result<Settings> {
        let setting = |(key, value): (&str, &Value)| match value {
            Value::Blob(blob) => Ok((key.into(), Setting::Blob(self.blob(blob)?))),
            other => Ok((key.into(), Setting::Text(other.to_string()))),
        };
        options.values().map(setting).collect()
    }

    fn named(&mut self, blobs: &[(String, Blob)]) -> Result<BTreeMap<String, Stored>> {
        blobs.iter().map(|(name, blob)| Ok((name.clone(), self.blob(blob)?))).collect()
    }

    fn blob(&mut self, blob: &Blob) -> Result<Stored> {
        let parts = blob.parts().iter().map(|part| self.blob(part)).collect::<Result<_>>()?;
        let (shape, offset) = (blob.shape().to_vec(), self.0.len());
        Ok(match (blob.kind(), blob.dtype()) {
            (Kind::Tensor, Some(dtype)) => {
                let mut lengths = Vec::new();
                if dtype == DType::String {
                    let strings = blob.strings()?;
                    lengths.extend(strings.iter().map(<[u8]>::len));
                    self.0.extend_from_slice(strings.bytes());
                } else {
                    self.0.extend_from_slice(&blob.bytes()?);
                }
                Stored::Tensor { dtype: dtype.name().into(), shape, offset, size: blob.size(), lengths }
            }
            (Kind::Sparse, _) => Stored::Sparse { shape, parts },
            (Kind::Sequence, _) => Stored::Sequence { parts },
            (Kind::Map, _) => Stored::Map { parts },
            _ => Stored::Absent,
        })
    }
}

struct Reader<'a> {
    bytes: Bytes,
    /// The bytes that tensors may still take. Overlapping ones could otherwise expand a small file without bound.
    unread: usize,
    caller: &'a Options,
}

impl Reader<'_> {
    fn settings(&mut self, scope: Scope, settings: &Settings) -> Result<Options> {
        let mut options = Options::new(scope);
        for (key, setting) in settings {
            self.set(&mut options, key, setting).map_err(|error| error.with_status(Status::BadModel))?;
        }
        Ok(options)
    }

    fn set(&mut self, options: &mut Options, key: &str, setting: &Setting) -> Result<()> {
        let text = match setting {
            Setting::Blob(stored) => return options.set_blob(key, &self.blob(stored)?).map(drop),
            Setting::Text(text) => text.clone(),
            Setting::Number(number) => number.to_string(),
            Setting::Flag(flag) => flag.to_string(),
        };
        self.caller.check_package_may_set(options.scope(), key)?;
        options.set(key, &text).map(drop)
    }

    fn named(&mut self, blobs: &BTreeMap<String, Stored>) -> Result<Vec<(String, Blob)>> {
        let read = |(name, stored): (&String, &Stored)| match self.blob(stored) {
            Ok(blob) => Ok((name.clone(), blob)),
            Err(cause) => bail!(BadModel, "test value \"{name}\": {cause}"),
        };
        blobs.iter().map(read).collect()
    }

    fn blob(&mut self, stored: &Stored) -> Result<Blob> {
        let (kind, shape, parts) = match stored {
            Stored::Tensor { dtype, shape, offset, size, lengths } => {
                let bytes = self.bytes.get(*offset..).and_then(|rest| rest.get(..*size));
                let (Some(bytes), Some(unread)) = (bytes, self.unread.checked_sub(*size)) else {
                    bail!(BadModel, "{TENSORS} is missing or too short for {size} bytes at offset {offset}");
                };
                self.unread = unread;
                return match DType::from_name(dtype)? {
                    DType::String => {
                        Blob::from_strings(shape, Strings::from_lengths(bytes, lengths.iter().copied())?)
                    }
                    dtype => Blob::from_bytes(dtype, shape, bytes),
                };
            }
            Stored::Sparse { shape, parts } => (Kind::Sparse, &shape[..], parts),
            Stored::Sequence { parts } => (Kind::Sequence, &[][..], parts),
            Stored::Map { parts } => (Kind::Map, &[][..], parts),
            Stored::Absent => return Ok(Blob::absent()),
        };
        Blob::from_parts(kind, shape, parts.iter().map(|part| self.blob(part)).collect::<Result<_>>()?)
    }
}
