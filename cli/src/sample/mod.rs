//! The inputs that `check`, `bench` and `tune` run on: those that were given, and made-up ones for the rest.

mod decoder;

use std::collections::BTreeMap;

use decoder::Decoder;
use ferrule_core::{Dim, Result, Session, Spec, Status};

use crate::commands::describe;
use crate::error::{Failure, bail};
use crate::inputs::{Inputs, Named, request};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Sample {
    #[command(flatten)]
    given: Inputs,
    /// The size of a free dim in made-up inputs, or without SYMBOL= of all others [default: 1, or 0 for the
    /// length of a cache]
    #[arg(long = "dim", value_name = "[SYMBOL=]SIZE", value_parser = dim)]
    dims: Vec<(Option<String>, u32)>,
}

fn dim(text: &str) -> Result<(Option<String>, u32), std::num::ParseIntError> {
    let (symbol, size) = text.rsplit_once('=').map_or((None, text), |(symbol, size)| (Some(symbol), size));
    Ok((symbol.map(Into::into), size.parse()?))
}

/// The sizes of free dims that the user chose, with `--dim` or through the shapes of the inputs that they gave.
struct Sizes<'a> {
    /// Every symbol of the inputs, with its size if it has one.
    symbols: BTreeMap<&'a str, Option<i64>>,
    /// From `--dim SIZE`.
    default: Option<i64>,
}

impl Sizes<'_> {
    /// The size that is fixed by the spec, or chosen for this symbol.
    fn exact(&self, dim: &Dim) -> Option<i64> {
        match dim {
            Dim::Size(size) => Some(*size),
            Dim::Symbol(symbol) => self.symbols.get(symbol.as_str()).copied().flatten(),
            Dim::Any => None,
        }
    }

    fn get(&self, dim: &Dim) -> i64 {
        self.exact(dim).or(self.default).unwrap_or(1)
    }
}

impl Sample {
    pub fn is_set(&self) -> bool {
        !self.given.is_empty() || !self.dims.is_empty()
    }

    /// Completes the given inputs with made-up ones, runs the model on them once, and returns them.
    pub fn try_on(&self, session: &Session, terminal: &Terminal) -> Result<Named, Failure> {
        let (specs, outputs) = (session.inputs(), session.outputs());
        let given = self.given.read(session, terminal)?;
        let sizes = self.sizes(&specs, &given)?;
        let is_missing = |spec: &&Spec| !spec.optional && given.iter().all(|input| input.0 != spec.name);
        let complete = |decoder: Option<&Decoder<'_>>| {
            let mut inputs = given.clone();
            for spec in specs.iter().filter(is_missing) {
                let value = match decoder {
                    Some(decoder) => decoder.make_input(spec, &sizes, &given)?,
                    None => spec.ty.sample(&|dim| sizes.get(dim))?,
                };
                inputs.push((spec.name.clone(), value));
            }
            Result::<Named>::Ok(inputs)
        };
        let failure = |cause: ferrule_core::Error, inputs: &Named| match &inputs[given.len()..] {
            made_up @ [_, ..] if cause.status() == Status::Engine => {
                Failure::NeedsRealInputs { cause, made_up: describe(made_up) }
            }
            _ => cause.into(),
        };

        terminal.step("running");
        // The specs only suggest that a model is a decoder. If it does not behave as one, plain inputs are tried.
        let mut first_failure = None;
        if let Some(decoder) = Decoder::recognize(&specs, &outputs) {
            let inputs = complete(Some(&decoder))?;
            let outcome = session.execute(&request(&inputs));
            match outcome {
                Ok(results) if decoder.filled_a_cache(&results) => return Ok(inputs),
                Ok(_) => {}
                Err(cause) => first_failure = Some(failure(cause, &inputs)),
            }
        }
        let inputs = complete(None)?;
        let outcome = session.execute(&request(&inputs));
        match outcome {
            Ok(_) => Ok(inputs),
            Err(cause) => Err(first_failure.unwrap_or_else(|| failure(cause, &inputs))),
        }
    }

    fn sizes<'a>(&self, specs: &'a [Spec], given: &Named) -> Result<Sizes<'a>> {
        let mut sizes = Sizes { symbols: BTreeMap::new(), default: None };
        // A given input sets its symbols for the others: a made-up mask must be as long as the given tokens.
        for spec in specs {
            let shape = given_shape(given, spec);
            for (axis, dim) in spec.ty.dims().unwrap_or_default().iter().enumerate() {
                if let Dim::Symbol(symbol) = dim {
                    let size = sizes.symbols.entry(symbol.as_str()).or_insert(None);
                    *size = size.or(shape.get(axis).copied());
                }
            }
        }
        for (symbol, size) in &self.dims {
            let slot = match symbol {
                None => &mut sizes.default,
                Some(symbol) => match sizes.symbols.get_mut(symbol.as_str()) {
                    Some(slot) => slot,
                    None => {
                        let known = Vec::from_iter(sizes.symbols.keys());
                        bail!("no input has a dim \"{symbol}\"; the symbols are {known:?}")
                    }
                },
            };
            *slot = Some((*size).into());
        }
        Ok(sizes)
    }
}

/// The shape of the value that was given for `spec`; empty if none was.
fn given_shape<'a>(given: &'a Named, spec: &Spec) -> &'a [i64] {
    given.iter().find(|input| input.0 == spec.name).map_or(&[], |input| input.1.shape())
}
