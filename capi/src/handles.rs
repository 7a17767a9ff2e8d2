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

/// A value: a tensor, a sparse tensor, a sequence, a map or an absent optional.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_blob {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// A loaded model.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_session {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// The description of an input or output. It is a copy, and outlives its session.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_spec {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// Keys and values that configure a session, an image transform or a package.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_options {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// Reusable settings for runs, and a switch that terminates them.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_run_options {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// A run whose buffers are bound once.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_call {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// A run that was submitted.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_future {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// A queue of the tags of finished futures.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_inbox {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// State that is carried from one run to the next.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_stream {
    /// Opaque; 0 is no handle.
    pub id: u64,
}

/// A recipe that turns images into an input tensor.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ferrule_transform {
    /// Opaque; 0 is no handle.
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
}

static TABLE: Table<Object> = Table::new();

/// The table, for a call that may be the first to take its lock. A forked child must find that unlocked.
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
    let entry = entry.ok_or_else(|| refusal(H::KIND, handle.id()))?;
    #[cfg(feature = "fault-injection")]
    crate::boundary::fault::reach(crate::boundary::fault::HOLDING_A_HANDLE);
    Ok(Held(entry, PhantomData))
}

#[cold]
fn refusal(kind: u8, id: u64) -> Error {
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

/// Makes the handle stale, and gives a last look at its object. Zero gives `None`.
#[inline]
pub(crate) fn remove<H: Handle>(handle: H) -> Result<Option<Held<H>>> {
    (handle.id() != 0).then(|| hold(handle, |id| TABLE.remove(id))).transpose()
}

/// Gives each blob a handle, or none of them.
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

/// The whole of an export that makes one object.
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

/// The whole of an export that releases one object.
#[inline]
pub(crate) unsafe fn release<H: Handle>(handle: H, error: *mut ferrule_error) -> ferrule_status {
    unsafe { guard(error, || remove(handle).map(drop)) }
}
