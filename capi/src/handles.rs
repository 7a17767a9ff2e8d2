//! The kinds of handles, and the one table that holds their objects.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;

use ferrule_core::internal::{ForkRegistration, Mutex};
use ferrule_core::{
    Blob, BoundCall, Error, Future, ImageTransform, Inbox, Options, Result, RunOptions, Session, Spec,
    Status, Stream,
};

use crate::table::{self, Entry, Table};
use crate::{args, ferrule_error, ferrule_status, guard};

/// A value: a tensor, a sparse tensor, a sequence, a map, or an optional with no value.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_blob {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// A loaded model.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_session {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// The name and type of a model's input or output. It is a copy, so it stays valid after its session is
/// released.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_spec {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// Keys and values that configure a session, an image transform or a package.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_options {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// Reusable settings for runs. They can also cancel the runs that use them.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_run_options {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// A bound call: a run that can be repeated on the same input and output buffers.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_call {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// The pending result of a run that `ferrule_session_submit` queued.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_future {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// A completion queue, which receives a tag when a future is done. See `ferrule_future_post`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_inbox {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// A series of runs in which some outputs become inputs of the next run, as in a recurrent model.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_stream {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// The preprocessing steps that turn images into an input tensor.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_transform {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

/// Named columns of equal length, which a run takes in place of tensors.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_table {
    /// Opaque. 0 refers to nothing.
    pub id: u64,
}

pub(crate) trait Handle: Copy {
    type Target;
    const KIND: u8;
    fn id(self) -> u64;
    fn from_id(id: u64) -> Self;
    fn wrap(target: Self::Target) -> Object;
    fn unwrap(object: &Object) -> &Self::Target;
}

macro_rules! kinds {
    ($($kind:literal, $handle:ident, $variant:ident($target:ty);)*) => {
        pub(crate) enum Object {
            $($variant($target),)*
        }

        fn kind_name(kind: u8) -> Option<&'static str> {
            match kind {
                $($kind => Some(stringify!($handle)),)*
                _ => None,
            }
        }

        $(impl Handle for $handle {
            type Target = $target;
            const KIND: u8 = $kind;
            fn id(self) -> u64 {
                self.id
            }
            fn from_id(id: u64) -> Self {
                Self { id }
            }
            fn wrap(target: $target) -> Object {
                Object::$variant(target)
            }
            #[inline]
            fn unwrap(object: &Object) -> &$target {
                let Object::$variant(target) = object else { unreachable!("an id carries its object's kind") };
                target
            }
        })*
    };
}

kinds! {
    1, ferrule_blob, Blob(Blob);
    2, ferrule_session, Session(Session);
    3, ferrule_spec, Spec(Box<Spec>);
    4, ferrule_options, Options(Box<Mutex<Options>>);
    5, ferrule_run_options, RunOptions(RunOptions);
    6, ferrule_call, Call(Box<BoundCall>);
    7, ferrule_future, Future(Future);
    8, ferrule_inbox, Inbox(Inbox);
    9, ferrule_stream, Stream(Stream);
    10, ferrule_transform, Transform(Box<ImageTransform>);
    11, ferrule_table, Table(ferrule_core::Table);
}

static TABLE: Table<Object> = Table::new();

/// The table, with fork handlers registered for its lock, so that a forked child finds it unlocked. Use this
/// in any call that may be the first to take that lock.
#[inline]
fn fork_safe_table() -> &'static Table<Object> {
    static REGISTRATION: ForkRegistration = ForkRegistration::new();
    REGISTRATION.ensure(&TABLE.vacancies);
    &TABLE
}

/// The object behind a handle, which stays alive while this does, even if the handle is released.
pub(crate) struct Held<H>(Entry<'static, Object>, PhantomData<H>);

impl<H: Handle> Deref for Held<H> {
    type Target = H::Target;
    #[inline]
    fn deref(&self) -> &H::Target {
        H::unwrap(&self.0)
    }
}

#[inline]
fn hold<H: Handle>(handle: H, find: impl FnOnce(u64) -> Option<Entry<'static, Object>>) -> Result<Held<H>> {
    let entry = (table::kind_of(handle.id()) == H::KIND).then(|| find(handle.id())).flatten();
    let entry = entry.ok_or_else(|| bad_handle(H::KIND, handle.id()))?;
    #[cfg(feature = "fault-injection")]
    crate::boundary::fault::reach(crate::boundary::fault::HOLDING_A_HANDLE);
    Ok(Held(entry, PhantomData))
}

#[cold]
fn bad_handle(kind: u8, id: u64) -> Error {
    let expected = kind_name(kind).unwrap_or_default();
    let message = match kind_name(table::kind_of(id)) {
        _ if id == 0 => format!("the {expected} handle is zero"),
        Some(found) if found == expected => {
            format!("the {expected} was closed or released, or never existed")
        }
        Some(found) => format!("expected a {expected} handle, but got a {found}"),
        None => format!("{id:#x} is not a {expected} handle"),
    };
    Error::new(Status::BadHandle, message)
}

#[inline]
pub(crate) fn get<H: Handle>(handle: H) -> Result<Held<H>> {
    hold(handle, |id| TABLE.get(id))
}

/// For a handle that may be zero.
#[inline]
pub(crate) fn optional<H: Handle>(handle: H) -> Result<Option<Held<H>>> {
    (handle.id() != 0).then(|| get(handle)).transpose()
}

#[inline]
pub(crate) fn insert<H: Handle>(target: H::Target) -> Result<H> {
    let id = fork_safe_table().insert(H::KIND, H::wrap(target));
    id.map(H::from_id).ok_or_else(|| Error::new(Status::OutOfMemory, "there is no room for another handle"))
}

/// Invalidates the handle, and returns its object for any last use. A zero handle gives `None`.
#[inline]
pub(crate) fn remove<H: Handle>(handle: H) -> Result<Option<Held<H>>> {
    (handle.id() != 0).then(|| hold(handle, |id| TABLE.remove(id))).transpose()
}

/// Writes a new handle for each blob into `targets`. On failure, no handle is left behind.
#[inline]
pub(crate) fn give_blobs(
    blobs: impl IntoIterator<Item = Blob>,
    targets: &mut [MaybeUninit<ferrule_blob>],
) -> Result<()> {
    let mut handles = smallvec::SmallVec::<[ferrule_blob; 8]>::new();
    for blob in blobs {
        let handle = insert(blob).inspect_err(|_| handles.iter().for_each(|&handle| _ = remove(handle)))?;
        handles.push(handle);
    }
    targets.iter_mut().zip(handles).for_each(|(target, handle)| _ = target.write(handle));
    Ok(())
}

pub(crate) fn live() -> usize {
    fork_safe_table().len()
}

/// Implements an export that makes one object and writes its handle to `out`.
#[inline]
pub(crate) unsafe fn create<H: Handle>(
    out: *mut H,
    error: *mut ferrule_error,
    make: impl FnOnce() -> Result<H::Target>,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            args::out(out, "out")?.write(insert(make()?)?);
            Ok(())
        })
    }
}

/// Implements an export that releases one handle.
#[inline]
pub(crate) unsafe fn release<H: Handle>(handle: H, error: *mut ferrule_error) -> ferrule_status {
    unsafe { guard(error, || remove(handle).map(drop)) }
}
