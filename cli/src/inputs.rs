//! Reads a model's inputs from the command line's arguments.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use ferrule_core::{Blob, DType, Kind, Request, Result, Session, Spec, Status, Type};

use crate::error::{bail, error};
use crate::images::{self, Images};
use crate::table::{Detected, Source, TableFile, TableFlags};
use crate::terminal::Terminal;
use crate::values::from_json::Json;
use crate::values::from_numpy;

/// Values with their names, in order.
pub type Named = Vec<(String, Blob)>;

/// An input of a test case in a package that has an image transform. Its image files are stored as they are.
pub const PACKED_INPUT: &str = "packed input";

#[derive(clap::Args)]
pub struct Inputs {
    /// A CSV, .npy, .npz, JSON or image file, - for standard input, or JSON itself. Write NAME= before it
    /// unless it holds names or the model has one input. Several images make a batch
    #[arg(value_name = "INPUT")]
    words: Vec<String>,
    #[command(flatten)]
    reading: Reading,
}

/// How files become blobs.
#[derive(clap::Args)]
pub struct Reading {
    /// Convert NumPy arrays to the model's dtypes
    #[arg(long)]
    cast: bool,
    #[command(flatten)]
    pub images: Images,
    #[command(flatten)]
    tables: TableFlags,
}

/// What the arguments give.
pub enum Given<'a> {
    Values(Named),
    /// A table, which may be too large to read at once.
    Table(TableFile<'a>),
}

impl Given<'_> {
    pub fn read_whole(self, session: &Session, terminal: &Terminal) -> Result<Named> {
        match self {
            Self::Values(values) => Ok(values),
            Self::Table(table) => table.read_whole(session, terminal),
        }
    }
}

/// Where an input comes from.
#[derive(Clone)]
pub enum Origin {
    StandardInput,
    Literal(String),
    File(String),
}

impl Origin {
    fn new(source: &str) -> Self {
        match source {
            "-" => Self::StandardInput,
            _ if is_literal(source) => Self::Literal(source.into()),
            _ => Self::File(source.into()),
        }
    }

    fn open(&self) -> Result<Source> {
        match self {
            Self::StandardInput => Source::open("-"),
            Self::Literal(text) => Ok(Source::literal(text)),
            Self::File(path) => Source::open(path),
        }
    }

    /// The same error, naming this origin as its cause.
    pub fn blame(&self, error: ferrule_core::Error) -> ferrule_core::Error {
        match self {
            Self::File(path) => error.context(self).with_file(path),
            _ => error.context(self),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StandardInput => f.write_str("standard input"),
            Self::Literal(_) => f.write_str("the command line"),
            Self::File(path) => write!(f, "\"{path}\""),
        }
    }
}

pub fn request(inputs: &Named) -> Request<'_> {
    let mut request = Request::new();
    inputs.iter().for_each(|(name, blob)| _ = request.input(name.as_str(), blob.clone()));
    request
}

/// What a file holds for one name.
enum Item {
    Array(Blob),
    Json(Json),
    Image(Blob),
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn read(&self, session: &Session, terminal: &Terminal) -> Result<Named> {
        self.open(session, terminal)?.read_whole(session, terminal)
    }

    pub fn open(&self, session: &Session, terminal: &Terminal) -> Result<Given<'_>> {
        self.reading.open("input", &self.words, &session.inputs(), session, terminal)
    }
}

impl Reading {
    /// Reads the values that the arguments `words` give for `specs`. A name that has no spec is passed on, so
    /// that the session reports it with a suggestion. `noun` is "input", "output" or [`PACKED_INPUT`].
    pub fn open(
        &self,
        noun: &str,
        words: &[String],
        specs: &[Spec],
        session: &Session,
        terminal: &Terminal,
    ) -> Result<Given<'_>> {
        let keeps_files = noun == PACKED_INPUT;
        let (mut values, mut images) = (Named::new(), BTreeMap::<_, (_, Vec<_>)>::new());
        for word in words {
            terminal.step(format!("reading {word}"));
            let (name, source) = match word.split_once('=') {
                Some((name, source)) if !Path::new(word).exists() && !is_literal(word) => {
                    (Some(name), source)
                }
                _ => (None, word.as_str()),
            };
            let origin = Origin::new(source);
            let in_source = |error| origin.blame(error);
            let mut contents = origin.open().map_err(in_source)?;
            if noun != "output" {
                contents = match self.tables.detect(contents, &origin, name, session).map_err(in_source)? {
                    Detected::Table(table) if words.len() == 1 => return Ok(Given::Table(table)),
                    Detected::Table(_) => bail!("{origin} is a table, so it must be the only input"),
                    Detected::Other(contents) => contents,
                };
            }
            for (name, item) in
                contents.into_bytes().and_then(|bytes| items(name, bytes)).map_err(in_source)?
            {
                let name =
                    name.map_or_else(|| only_name(specs).map_err(|error| error.context(&origin)), Ok)?;
                let Some(spec) = specs.iter().find(|spec| spec.name == name) else {
                    values.push((name, Blob::absent()));
                    continue;
                };
                let blob = match item {
                    Item::Array(array) => self.match_dtype(array, &spec.ty),
                    Item::Json(json) => json.to_blob(&spec.ty),
                    Item::Image(file) => {
                        images
                            .entry(name)
                            .or_insert((&spec.ty, Vec::new()))
                            .1
                            .push((origin.to_string(), file));
                        continue;
                    }
                };
                let blob = blob.map_err(|error| {
                    error.context(format_args!("\"{name}\" from {origin}")).with_name(noun, &name)
                })?;
                values.push((name, blob));
            }
        }
        for (name, (ty, files)) in images {
            let batch = match keeps_files && ty.dims().is_none_or(|dims| dims.len() == 4) {
                true => images::as_strings(&files),
                false => self.images.batch(session, ty, files, terminal),
            };
            values.push((name, batch?));
        }
        Ok(Given::Values(values))
    }

    fn match_dtype(&self, array: Blob, ty: &Type) -> Result<Blob> {
        let ty = if let Type::Optional(inner) = ty { inner } else { ty };
        match (ty.kind(), ty.dtype(), array.dtype()) {
            (Kind::Tensor, Some(wanted), Some(found)) if wanted != found => match self.cast {
                true => array.cast(wanted),
                false if [wanted, found].contains(&DType::String) => Ok(array),
                false => Err(ferrule_core::Error::new(
                    Status::SpecMismatch,
                    format!("dtype is {found}, but the model takes {ty}; add --cast to convert it"),
                )),
            },
            _ => Ok(array),
        }
    }
}

/// Whether a word is JSON itself rather than a file's name.
fn is_literal(word: &str) -> bool {
    !Path::new(word).exists() && (word.starts_with(['[', '{', '"']) || Json::parse(word).is_ok())
}

/// Reads a source's contents, which decide its format. Each value gets `name` if that is given, and otherwise
/// the name that the source has for it, if any.
fn items(name: Option<&str>, bytes: Vec<u8>) -> Result<Vec<(Option<String>, Item)>> {
    let item = match bytes.as_slice() {
        [] => bail!("it is empty"),
        [0x93, b'N', b'U', b'M', ..] => Item::Array(from_numpy::array(&bytes)?),
        _ if images::is_image(&bytes) => Item::Image(Blob::from_vec(&[bytes.len() as i64], bytes)?),
        [b'P', b'K', ..] => {
            let mut arrays = from_numpy::archive(&bytes)?;
            if name.is_none() {
                return Ok(arrays
                    .into_iter()
                    .map(|(name, array)| (Some(name), Item::Array(array)))
                    .collect());
            }
            arrays.retain({
                let is_alone = arrays.len() == 1;
                move |array| is_alone || Some(array.0.as_str()) == name
            });
            Item::Array(
                arrays.pop().ok_or_else(|| error!("it has no array \"{}\"", name.unwrap_or_default()))?.1,
            )
        }
        _ => match encoding_rs::UTF_8.decode(&bytes) {
            (_, _, true) => bail!("it is not a .npy, .npz or image file, nor JSON in UTF-8"),
            (text, ..) => match Json::parse(&text)? {
                Json::Object(entries) if name.is_none() => {
                    return Ok(entries
                        .into_iter()
                        .map(|(name, json)| (Some(name), Item::Json(json)))
                        .collect());
                }
                json => Item::Json(json),
            },
        },
    };
    Ok(vec![(name.map(Into::into), item)])
}

/// The input that an unnamed value is for. It is an error unless the model needs exactly one.
fn only_name(specs: &[Spec]) -> Result<String> {
    let needed: Vec<_> = specs.iter().filter(|spec| !spec.optional || specs.len() == 1).collect();
    match needed[..] {
        [spec] => Ok(spec.name.clone()),
        _ => {
            let names: Vec<_> = specs.iter().take(8).map(|spec| format!("{}=", spec.name)).collect();
            bail!("say what it is for, by writing one of these before it: {}", names.join(", "))
        }
    }
}
