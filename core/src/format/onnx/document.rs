//! An ONNX file that is read through plain structs and edited through reflection, which loses no field.

use bytes::Bytes;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, ReflectMessage, Value};

use super::proto::{Graph, Model, Node, Tensor};
use crate::error::{Result, bail, error};
use crate::sys::PerProcess;

/// Protobuf's own limit on one message.
pub const MAX_BYTES: usize = i32::MAX as usize;

fn descriptor(name: &str) -> MessageDescriptor {
    static POOL: PerProcess<DescriptorPool> = PerProcess::new();
    let pool = POOL.get_or_init(|| {
        let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/onnx.descriptors"));
        DescriptorPool::decode(&descriptors[..]).expect("the build compiled the schema")
    });
    pool.get_message_by_name(name).expect("the schema has this message")
}

#[derive(Clone)]
pub(crate) struct Document {
    bytes: Bytes,
    /// A view of `bytes`, which always has a graph.
    model: Model,
}

impl Document {
    /// `None` when `bytes` are no ONNX model.
    pub fn parse(bytes: Bytes) -> Option<Self> {
        let model = Model::decode(bytes.clone()).ok().filter(|model| model.graph.is_some())?;
        Some(Self { bytes, model })
    }

    pub fn encode(model: &impl Message) -> Result<Self> {
        let size = model.encoded_len();
        if size > MAX_BYTES {
            bail!(Limit, "the graph would take {size} bytes, and ONNX allows 2 GiB beside its external data");
        }
        Self::parse(model.encode_to_vec().into()).ok_or_else(|| error!(Internal, "an edit broke the graph"))
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn graph(&self) -> &Graph {
        self.model.graph.as_ref().expect("`parse` saw a graph")
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    /// Changes the model. Positions in its lists are those of [`Self::model`] before the edit.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor<'_>) -> Result<()>) -> Result<()> {
        let mut message = DynamicMessage::decode(descriptor("onnx.Model"), self.bytes.clone())
            .map_err(|cause| error!(BadModel, "the graph is damaged: {cause}"))?;
        change(&mut Editor(&mut message))?;
        *self = Self::encode(&message)?;
        Ok(())
    }

    pub fn edit_graph(&mut self, change: impl FnOnce(&mut Editor<'_>)) -> Result<()> {
        self.edit(|model| {
            change(&mut model.child("graph"));
            Ok(())
        })
    }
}

/// One message under edit. Naming a field that the schema lacks is a bug, and panics.
pub(crate) struct Editor<'a>(&'a mut DynamicMessage);

impl Editor<'_> {
    fn field(&mut self, name: &str) -> &mut Value {
        self.0.get_field_by_name_mut(name).expect("the schema has this field")
    }

    fn list(&mut self, name: &str) -> &mut Vec<Value> {
        self.field(name).as_list_mut().expect("the field is a list")
    }

    fn reflect(&self, field: &str, message: &impl Message) -> Value {
        let kind = self.0.descriptor().get_field_by_name(field).expect("the schema has this field").kind();
        let mut reflected = DynamicMessage::new(kind.as_message().expect("the field is a message").clone());
        reflected.transcode_from(message).expect("the message has the field's type");
        Value::Message(reflected)
    }

    pub fn child(&mut self, field: &str) -> Editor<'_> {
        Editor(self.field(field).as_message_mut().expect("the field is a message"))
    }

    pub fn item(&mut self, field: &str, position: usize) -> Editor<'_> {
        Editor(self.list(field)[position].as_message_mut().expect("the field holds messages"))
    }

    pub fn set(&mut self, field: &str, message: &impl Message) {
        *self.field(field) = self.reflect(field, message);
    }

    pub fn set_bytes(&mut self, field: &str, bytes: Bytes) {
        *self.field(field) = Value::Bytes(bytes);
    }

    pub fn clear(&mut self, field: &str) {
        self.0.clear_field_by_name(field);
    }

    pub fn push(&mut self, field: &str, message: &impl Message) {
        let value = self.reflect(field, message);
        self.list(field).push(value);
    }

    /// Puts `messages` in the place of one item of a list.
    pub fn replace(&mut self, field: &str, position: usize, messages: &[impl Message]) {
        let values: Vec<Value> = messages.iter().map(|message| self.reflect(field, message)).collect();
        self.list(field).splice(position..=position, values);
    }

    /// Keeps each item of a list for which the matching item of `keep` is true.
    pub fn retain(&mut self, field: &str, keep: impl IntoIterator<Item = bool>) {
        let mut keep = keep.into_iter();
        self.list(field).retain(|_| keep.next().unwrap_or(true));
    }

    /// Calls `visit` for each node of this operator, at any depth.
    pub fn each_node(&mut self, operator: &str, visit: &mut impl FnMut(&Node, &mut Editor<'_>)) {
        if self
            .0
            .get_field_by_name("operator")
            .is_some_and(|own| own.as_bytes().is_some_and(|own| own == operator))
        {
            return visit(&self.0.transcode_to().expect("both follow one schema"), self);
        }
        self.children().for_each(|(_, mut child)| child.each_node(operator, visit));
    }

    /// The messages that this one holds, each with the name of its field.
    fn children(&mut self) -> impl Iterator<Item = (String, Editor<'_>)> {
        self.0.fields_mut().flat_map(|(field, value)| {
            let values = match value {
                Value::List(items) => items.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            values
                .iter_mut()
                .map_while(Value::as_message_mut)
                .map(move |child| (field.name().into(), Editor(child)))
        })
    }

    /// Calls `visit` for each tensor at any depth whose data is external, with the names of the fields that
    /// lead to it.
    pub fn each_external(
        &mut self,
        route: &mut Vec<String>,
        visit: &mut impl FnMut(&[String], &Tensor, &mut Editor<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.0.descriptor().name() == "Tensor" {
            if self.0.get_field_by_name("storage").and_then(|storage| storage.as_i32()) != Some(1) {
                return Ok(());
            }
            return visit(route, &self.0.transcode_to().expect("both follow one schema"), self);
        }
        for (field, mut child) in self.children() {
            route.push(field);
            child.each_external(route, visit)?;
            route.pop();
        }
        Ok(())
    }
}
