//! Which axes of a state input grow with each step, as the length of a key-value cache does.

use super::{Dim, Spec, Type};

impl Spec {
    /// Whether `axis` of this input grows when `output` is fed back to it, and so should start empty.
    ///
    /// It is taken to grow if the output has a different symbol on that axis. Exporters often invent the symbols
    /// of outputs, so an axis that looks like a batch never grows: axis 0, and any of `steady_dims`.
    #[doc(hidden)]
    pub fn grows_into(&self, output: &Spec, axis: usize, steady_dims: &[&Dim]) -> bool {
        match [self, output].map(|spec| spec.ty.dims().and_then(|dims| dims.get(axis))) {
            [Some(before @ Dim::Symbol(_)), Some(after @ Dim::Symbol(_))] => {
                before != after && axis > 0 && !steady_dims.contains(&before)
            }
            _ => false,
        }
    }

    /// Whether the values of `output` could be fed to this input, as far as the two specs tell.
    #[doc(hidden)]
    pub fn accepts(&self, output: &Spec) -> bool {
        let [from, to] = [output, self].map(|spec| match &spec.ty {
            Type::Optional(inner) => (inner.kind(), inner.dtype()),
            ty => (ty.kind(), ty.dtype()),
        });
        let sizes_differ = |pair: (&Dim, &Dim)| matches!(pair, (Dim::Size(a), Dim::Size(b)) if a != b);
        let dims =
            output.ty.dims().zip(self.ty.dims()).filter(|(from, to)| !from.is_empty() && !to.is_empty());
        from == to
            && !dims.is_some_and(|(from, to)| from.len() != to.len() || from.iter().zip(to).any(sizes_differ))
    }
}
