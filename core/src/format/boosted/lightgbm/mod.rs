//! LightGBM's text format: a header, the trees, and a footer with the parameters and pandas' categories.

mod categories;
mod section;
mod tree;

use std::collections::HashSet;

use categories::Feature;
use section::Section;
use serde_json::Value;

use super::{Booster, Forest, Link, chosen_names, from_json};
use crate::DType;
use crate::error::{Result, bail, error};

/// LightGBM reads a value of this size or less as 0.
pub const ZERO_THRESHOLD: f64 = 1e-35_f32 as f64;

pub fn claims(head: &[u8]) -> bool {
    let mut words = head.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let is_setting = |word: &[u8]| word.starts_with(b"version=") || word.starts_with(b"num_class=");
    words.next() == Some(b"tree") && words.next().is_some_and(is_setting)
}

pub fn read(bytes: &[u8]) -> Result<Booster> {
    // Only a name can be in another encoding, and that should not stop the model.
    let text = String::from_utf8_lossy(bytes);
    let file = File::split(&text);
    file.check_is_whole()?;
    let header = &file.header;
    let version = header.get("version").unwrap_or("v1");
    if !matches!(version, "v2" | "v3" | "v4") {
        bail!(Unsupported, "LightGBM's file version {version:.20} is not supported, only v2, v3 and v4");
    }
    let features = header.number::<usize>("max_feature_idx")?.saturating_add(1);
    let outputs = header.number("num_tree_per_iteration").or_else(|_| header.number("num_class"))?;
    let mut forest = Forest::new(features, outputs)?;
    if !file.trees.len().is_multiple_of(outputs) {
        bail!(BadModel, "it has {} trees, but each iteration has {outputs}", file.trees.len());
    }
    let (objective, link) = objective(header)?;
    for (at, tree) in file.trees.iter().enumerate() {
        tree::add_to(&mut forest, at % outputs, tree)
            .map_err(|error| error.context(format_args!("tree {at}")))?;
    }
    let names = header.words("feature_names").map(String::from).collect();
    let mut warnings = Vec::new();
    Ok(Booster {
        library: "LightGBM",
        dtype: DType::Float64,
        forest,
        base_margins: Vec::new(),
        averaged_trees: header.get("average_output").map(|_| (file.trees.len() / outputs).max(1)),
        objective: objective.into(),
        link,
        feature_names: chosen_names(names, "Column_", features)?,
        categories: file.categories(features, &mut warnings)?,
        warnings,
    })
}

/// The objective's name and link, from a line such as `objective=binary sigmoid:1`.
fn objective<'a>(header: &Section<'a>) -> Result<(&'a str, Link)> {
    let words = || header.words("objective");
    let scale =
        || section::parse("sigmoid", words().find_map(|word| word.strip_prefix("sigmoid:")).unwrap_or(""));
    let name = words().next().unwrap_or("custom");
    let link = match name {
        "regression" | "regression_l1" | "huber" | "fair" | "quantile" | "mape" => {
            if words().any(|word| word == "sqrt") { Link::SignedSquare } else { Link::Identity }
        }
        "lambdarank" | "rank_xendcg" | "custom" => Link::Identity,
        "poisson" | "gamma" | "tweedie" => Link::Exp,
        "cross_entropy" | "xentropy" => Link::Sigmoid,
        "cross_entropy_lambda" | "xentlambda" => Link::Softplus,
        "binary" => Link::Binary(scale()?),
        "multiclass" => Link::Softmax,
        "multiclassova" => Link::OneVersusRest(scale()?),
        _ => bail!(Unsupported, "LightGBM's objective \"{name:.60}\" is not supported"),
    };
    Ok((name, link))
}

#[derive(Default)]
struct File<'a> {
    header: Section<'a>,
    trees: Vec<Section<'a>>,
    /// The lines from the end of the trees on.
    footer: Vec<&'a str>,
}

impl<'a> File<'a> {
    /// Finds the trees by their first lines. `tree_sizes` is wrong after any edit, even of line endings.
    fn split(text: &'a str) -> Self {
        let mut file = Self::default();
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let mut lines = lines.map(str::trim_ascii).filter(|line| !line.is_empty());
        while let Some(line) = lines.next() {
            if line.starts_with("Tree=") {
                file.trees.push(Section::default());
            } else if matches!(line, "end of trees" | "feature importances:") {
                file.footer = std::iter::once(line).chain(&mut lines).collect();
            } else {
                file.trees.last_mut().unwrap_or(&mut file.header).push(line);
            }
        }
        file
    }

    fn check_is_whole(&self) -> Result<()> {
        let has = |line| self.footer.contains(&line);
        let listed = self.header.get("tree_sizes").map(|_| self.header.words("tree_sizes").count());
        // LightGBM does not need the footer, so people remove it. A tree's last line is its shrinkage.
        let ends_with_last_tree = listed == Some(self.trees.len())
            && self.trees.last().is_some_and(|tree| tree.get("shrinkage").is_some());
        if self.footer.is_empty() && !ends_with_last_tree || has("parameters:") && !has("end of parameters") {
            bail!(BadModel, "the LightGBM model is cut off, after {} trees; copy it again", self.trees.len());
        }
        match listed {
            Some(listed) if listed != self.trees.len() => bail!(
                BadModel,
                "tree_sizes lists {listed} trees, but there are {}; if that is intended, remove the line",
                self.trees.len()
            ),
            _ => Ok(()),
        }
    }

    fn footer_line(&self, prefix: &str) -> Option<&'a str> {
        self.footer.iter().rev().find_map(|line| line.strip_prefix(prefix))
    }

    fn categories(&self, features: usize, warnings: &mut Vec<String>) -> Result<Vec<Option<Vec<Value>>>> {
        let lists: Option<Vec<Vec<Value>>> =
            from_json(self.footer_line("pandas_categorical:").unwrap_or("null").as_bytes())
                .map_err(|cause| error!(BadModel, "pandas_categorical is cut off or damaged: {cause}"))?;
        let Some(lists) = lists.filter(|lists| !lists.is_empty()) else { return Ok(Vec::new()) };
        let declared = self.footer_line("[categorical_feature:").unwrap_or_default().split([' ', ',', ']']);
        let declared: HashSet<usize> = declared.filter_map(|position| position.parse().ok()).collect();
        let infos = self.header.words("feature_infos").enumerate();
        let infos: Vec<Feature> =
            infos.map(|(at, info)| Feature::new(info, declared.contains(&at))).collect();
        if infos.len() != features {
            bail!(BadModel, "it has {features} features, but feature_infos has {} items", infos.len());
        }
        let (mut categories, mut unplaced) = (vec![None; features], Vec::new());
        for (feature, list) in categories::place(&lists, &infos).into_iter().zip(lists) {
            match feature {
                Some(feature) => categories[feature] = Some(list),
                None => unplaced.push(list),
            }
        }
        if !unplaced.is_empty() {
            warnings.push(format!(
                "the LightGBM file does not tell which features have the categories {:.200}; give those features \
                 as codes, which count from 0 in that order",
                Value::from(unplaced).to_string()
            ));
        }
        Ok(categories)
    }
}
