//! Decides which layers of a net run in its TEST phase, and how their blobs connect.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::proto::{Layer, Net, Phase, Rule, State};
use super::{in_layer, layers, unknown_type};
use crate::error::{Error, Result, bail, error, suggest};

/// A position in [`Plan::blobs`].
pub type BlobId = usize;

/// One value of a blob. An in-place layer makes a new one under the same name.
pub struct BlobVersion<'a> {
    pub name: &'a str,
    /// Its name in the ONNX graph. The blob's own name goes to its last value, unless it is an input's.
    pub unique: String,
    pub layer: &'a Layer,
    /// Its position in the layer's tops.
    pub top: usize,
    is_last: bool,
    /// Whether a layer that runs reads it, or Silence does.
    is_read: bool,
    is_silenced: bool,
    /// A layer that it depends on and that cannot be translated.
    obstacle: Option<&'a Layer>,
    /// Whether it depends on a layer with weights. Predictions do, and labels do not.
    is_learned: bool,
    /// Whether a loss layer takes it as the ground truth.
    is_target: bool,
    is_prediction: bool,
}

pub struct Step<'a> {
    pub layer: &'a Layer,
    pub bottoms: Vec<BlobId>,
    pub tops: Vec<BlobId>,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub blobs: Vec<BlobVersion<'a>>,
    /// The layers that the outputs and the exposed blobs need, without the data layers.
    pub steps: Vec<Step<'a>>,
    pub inputs: Vec<BlobId>,
    pub outputs: Vec<BlobId>,
    pub warnings: Vec<String>,
}

/// Whether the layer supplies the net's inputs.
pub fn is_data(layer: &Layer) -> bool {
    let kind = layer.r#type();
    layer.bottom.is_empty() && (kind.ends_with("Data") || matches!(kind, "Input" | "Python"))
}

/// Whether the layer only scores or records the net's results, as a loss, Accuracy or HDF5Output does.
fn is_loss_or_metric(layer: &Layer) -> bool {
    let kind = layer.r#type();
    let is_loss = kind.ends_with("Loss") || layer.loss_weight.iter().any(|&weight| weight != 0.0);
    !layers::is_type(kind)
        && (is_loss || kind.ends_with("Accuracy") || matches!(kind, "HDF5Output" | "DetectionEvaluate"))
}

pub fn is_known(layer: &Layer) -> bool {
    layers::is_type(layer.r#type())
        || layer.r#type() == "Silence"
        || is_data(layer)
        || is_loss_or_metric(layer)
}

fn runs_in_test(layer: &Layer, state: &State) -> bool {
    let holds = |rule: &Rule| {
        (rule.phase.is_none() || rule.phase() == Phase::Test)
            && rule.min_level.is_none_or(|least| state.level() >= least)
            && rule.max_level.is_none_or(|most| state.level() <= most)
            && rule.stage.iter().all(|stage| state.stage.contains(stage))
            && !rule.not_stage.iter().any(|stage| state.stage.contains(stage))
    };
    (layer.include.is_empty() || layer.include.iter().any(holds)) && !layer.exclude.iter().any(holds)
}

/// Adds the stages that would bring in more layers to the error of a net that does not connect.
fn suggest_stages(error: Error, net: &Net, state: &State) -> Error {
    let rules = net.layer.iter().flat_map(|layer| &layer.include);
    let stages = rules.flat_map(|rule| &rule.stage).filter(|stage| !state.stage.contains(stage));
    let stages: Vec<&str> = stages.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect();
    if stages.is_empty() {
        return error;
    }
    error.followed_by(format_args!(". The option \"stages\" can turn on the layers of {}", stages.join(", ")))
}

impl<'a> Plan<'a> {
    pub fn new(net: &'a Net, exposed: &[String]) -> Result<Self> {
        let mut plan = Self::default();
        let state = net.state.clone().unwrap_or_default();
        // A blob maps to `None` when it comes from a layer that was left out.
        let mut current = HashMap::new();
        for layer in net.layer.iter().filter(|layer| runs_in_test(layer, &state)) {
            if layer.top.is_empty() && !is_known(layer) && !exposed.is_empty() {
                continue;
            }
            let connected = plan.connect(layer, &mut current);
            connected.map_err(|error| in_layer(layer, suggest_stages(error, net, &state)))?;
        }
        for &id in current.values().flatten() {
            plan.blobs[id].is_last = true;
        }
        plan.name_blobs();
        plan.choose_outputs(exposed);
        if plan.outputs.is_empty() {
            if let Some(name) = exposed.first().filter(|_| !plan.warnings.is_empty()) {
                let hint = suggest(name, plan.inner_names().iter().map(String::as_str));
                return Err(error!(NotFound, "there is no inner blob \"{name}\"; {hint}").in_option("expose"));
            }
            bail!(BadModel, "the net has no layer that gives an output in the TEST phase");
        }
        plan.prune(exposed)?;
        Ok(plan)
    }

    fn choose_outputs(&mut self, exposed: &[String]) {
        let blobs = &self.blobs;
        let select = |is_chosen: &dyn Fn(&BlobVersion<'_>) -> bool| -> Vec<BlobId> {
            let is_result = |blob: &BlobVersion<'_>| blob.is_last && !is_data(blob.layer);
            (0..blobs.len()).filter(|&id| is_result(&blobs[id]) && is_chosen(&blobs[id])).collect()
        };
        let mut outputs = select(&|blob| !blob.is_read && (blob.is_prediction || !blob.is_target));
        if outputs.is_empty() {
            outputs = select(&|blob| blob.is_silenced);
        }
        // A caller who names blobs can do without the outputs that cannot be computed.
        if !exposed.is_empty() {
            outputs.retain(|&id| {
                let Some(layer) = blobs[id].obstacle else { return true };
                let (output, name, kind) = (&blobs[id].unique, layer.name(), layer.r#type());
                self.warnings.push(format!(
                    "output \"{output}\" is left out, because layer \"{name}\" ({kind}) cannot run"
                ));
                false
            });
        }
        if outputs.is_empty() {
            outputs = select(&|blob| exposed.contains(&blob.unique));
        }
        self.outputs = outputs;
    }

    fn connect(&mut self, layer: &'a Layer, current: &mut HashMap<&'a str, Option<BlobId>>) -> Result<()> {
        let mut bottoms: Vec<&str> = layer.bottom.iter().map(String::as_str).collect();
        let mut tops: Vec<&str> = layer.top.iter().map(String::as_str).collect();
        if layer.r#type() == "SoftmaxWithLoss" {
            for id in bottoms.drain(..).skip(1).filter_map(|name| *current.get(name)?) {
                self.blobs[id].is_target = true;
            }
            bottoms.extend(layer.bottom.first().map(String::as_str));
            // Where there is a second top, Caffe puts the probabilities in it.
            tops = vec![tops.last().copied().unwrap_or(layer.name())];
        }
        let find = |name: &&str| {
            current.get(name).copied().ok_or_else(|| {
                let hint = suggest(name, self.blobs.iter().map(|blob| blob.name));
                error!(BadModel, "no earlier layer makes its bottom \"{name}\"; {hint}")
            })
        };
        let found = bottoms.iter().map(find).collect::<Result<Vec<_>>>()?;
        let ids: Vec<BlobId> = found.iter().copied().flatten().collect();
        if layer.r#type() == "Silence" {
            for &id in &ids {
                (self.blobs[id].is_read, self.blobs[id].is_silenced) = (true, true);
            }
        } else if is_loss_or_metric(layer) || ids.len() < found.len() {
            let any_learned = ids.iter().any(|&id| self.blobs[id].is_learned);
            for (position, &id) in ids.iter().enumerate() {
                let blob = &mut self.blobs[id];
                blob.is_target = true;
                blob.is_prediction |= if any_learned { blob.is_learned } else { position == 0 };
            }
            current.extend(tops.iter().map(|&top| (top, None)));
        } else if tops.is_empty() && !is_known(layer) {
            return Err(unknown_type(layer.r#type()));
        } else {
            self.add_step(layer, ids, &tops, current);
        }
        Ok(())
    }

    fn add_step(
        &mut self,
        layer: &'a Layer,
        bottoms: Vec<BlobId>,
        names: &[&'a str],
        current: &mut HashMap<&'a str, Option<BlobId>>,
    ) {
        bottoms.iter().for_each(|&id| self.blobs[id].is_read = true);
        // An unknown layer counts as learned, so that it is reported rather than left out.
        let is_learned = layers::has_learned_weights(layer.r#type())
            || !is_known(layer)
            || bottoms.iter().any(|&id| self.blobs[id].is_learned);
        let is_obstacle = !is_data(layer) && (!is_known(layer) || !layer.set_aside.is_empty());
        let obstacle =
            bottoms.iter().find_map(|&id| self.blobs[id].obstacle).or(is_obstacle.then_some(layer));
        let tops: Vec<BlobId> = (self.blobs.len()..).take(names.len()).collect();
        for (top, &name) in names.iter().enumerate() {
            current.insert(name, Some(self.blobs.len()));
            self.blobs.push(BlobVersion {
                name,
                unique: String::new(),
                layer,
                top,
                is_learned,
                obstacle,
                is_silenced: false,
                is_last: false,
                is_read: false,
                is_target: false,
                is_prediction: false,
            });
        }
        if is_data(layer) {
            self.inputs.extend(tops);
        } else {
            self.steps.push(Step { layer, bottoms, tops });
        }
    }

    /// Gives each version a unique name: its blob's name where it may have that, and otherwise its layer's.
    fn name_blobs(&mut self) {
        let mut taken: HashSet<String> = self.blobs.iter().map(|blob| blob.name.into()).collect();
        let mut owners: HashMap<&str, BlobId> = HashMap::new();
        owners.extend(self.blobs.iter().enumerate().map(|(id, blob)| (blob.name, id)));
        owners.extend(self.inputs.iter().map(|&id| (self.blobs[id].name, id)));
        for (id, blob) in self.blobs.iter_mut().enumerate() {
            blob.unique = match owners[blob.name] == id && !blob.name.is_empty() {
                true => blob.name.into(),
                false => unused_name(blob.layer.name(), &mut taken),
            };
        }
    }

    fn prune(&mut self, exposed: &[String]) -> Result<()> {
        let mut live: HashSet<BlobId> = self.outputs.iter().copied().collect();
        for (id, blob) in self.blobs.iter().enumerate().filter(|(_, blob)| blob.is_last) {
            if blob.unique != blob.name && exposed.iter().any(|name| name == blob.name) {
                let BlobVersion { name, unique, .. } = blob;
                let error = error!(NotFound, "\"{name}\" names an input; its last value is \"{unique}\"");
                return Err(error.in_option("expose"));
            }
            if exposed.contains(&blob.unique) {
                live.insert(id);
            }
        }
        self.steps.reverse();
        self.steps.retain(|step| {
            let is_needed = step.tops.iter().any(|id| live.contains(id));
            live.extend(step.bottoms.iter().filter(|_| is_needed));
            is_needed
        });
        self.steps.reverse();
        self.inputs.retain(|id| live.contains(id));
        Ok(())
    }

    /// The names that `expose` takes.
    pub fn inner_names(&self) -> Vec<String> {
        let inner = |(id, blob): &(BlobId, &BlobVersion<'_>)| {
            blob.is_last && !is_data(blob.layer) && blob.obstacle.is_none() && !self.outputs.contains(id)
        };
        self.blobs.iter().enumerate().filter(inner).map(|(_, blob)| blob.unique.clone()).collect()
    }
}

/// Returns `preferred`, with a number added if it is already in `taken`, and adds the result to `taken`.
pub fn unused_name(preferred: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (taken.len()..).map(|number| format!("{preferred}_{number}"));
    let mut names = std::iter::once(preferred.to_owned()).chain(numbered);
    names.find(|name| !name.is_empty() && taken.insert(name.clone())).expect("the numbers do not end")
}
