//! The few JNI functions that are needed, behind safe methods.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use jni_sys::{JNI_ABORT, JNIEnv, jclass, jint, jmethodID, jobject, jvalue};
use smallvec::SmallVec;

use crate::failure::{Failure, Result};

/// The calling thread's JNI environment. Only the JVM makes one, as the first argument of a native method.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(*mut JNIEnv);

/// A `byte[]` or null, valid until the native method returns.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Bytes(jobject);

/// A `long[]`, valid until the native method returns.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Longs(jobject);

/// Any object, valid until the native method returns.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Object(jobject);

/// A reference that keeps an object alive until it is given to [`Env::delete`].
pub struct Global(jobject);

// SAFETY: a global reference is valid on every thread.
unsafe impl Send for Global {}
// SAFETY: as above.
unsafe impl Sync for Global {}

/// A static method `(int, int, byte[])` that returns a `Throwable`.
pub struct Factory(Global, jmethodID);

// SAFETY: a method id is valid on every thread while its class lives, and the reference sees to that.
unsafe impl Send for Factory {}
// SAFETY: as above.
unsafe impl Sync for Factory {}

/// Aligned room for a message from or to Java; that of a small run fits on the stack.
pub type Words = SmallVec<[i64; 128]>;

macro_rules! jni {
    ($env:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: the environment is this thread's, the references have the types that their wrappers state,
        // and each buffer is as long as the length that goes with it.
        unsafe { ((**$env.0).v1_4.$name)($env.0 $(, $argument)*) }
    };
}

/// JNI gives null when it has thrown.
fn made<T>(pointer: *mut T) -> Result<*mut T> {
    if pointer.is_null() { Err(Failure::Thrown) } else { Ok(pointer) }
}

impl Bytes {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn as_object(self) -> Object {
        Object(self.0)
    }
}

impl Env {
    fn length(self, array: jobject) -> jint {
        jni!(self, GetArrayLength(array))
    }

    pub fn bytes(self, array: Bytes) -> Result<Vec<u8>> {
        let length = self.length(array.0);
        let mut bytes = zeroed::<u8>(length as usize)?;
        jni!(self, GetByteArrayRegion(array.0, 0, length, bytes.as_mut_ptr().cast()));
        Ok(bytes)
    }

    pub fn longs(self, array: Longs) -> Result<Vec<i64>> {
        let length = self.length(array.0);
        let mut longs = zeroed::<i64>(length as usize)?;
        jni!(self, GetLongArrayRegion(array.0, 0, length, longs.as_mut_ptr()));
        Ok(longs)
    }

    /// Copies the first `count` words of an array that has as many.
    #[inline]
    pub fn read_words(self, array: Bytes, count: jint, words: &mut Words) {
        words.resize(count as usize, 0);
        jni!(self, GetByteArrayRegion(array.0, 0, count * 8, words.as_mut_ptr().cast()));
    }

    pub fn words(self, array: Bytes) -> Words {
        let mut words = Words::new();
        self.read_words(array, self.length(array.0) / 8, &mut words);
        words
    }

    /// UTF-8 that Java has checked for NUL.
    pub fn text(self, array: Bytes) -> Result<CString> {
        Ok(CString::new(self.bytes(array)?).expect("Java refuses text with a NUL"))
    }

    /// A new `byte[]` with the bytes of `items`, which have no padding.
    #[inline]
    pub fn new_bytes<T: Copy>(self, items: &[T]) -> Result<Bytes> {
        let length =
            jint::try_from(size_of_val(items)).map_err(|_| Failure::no_memory(size_of_val(items)))?;
        let array = made(jni!(self, NewByteArray(length)))?;
        jni!(self, SetByteArrayRegion(array, 0, length, items.as_ptr().cast()));
        Ok(Bytes(array))
    }

    pub fn new_longs(self, items: &[i64]) -> Result<Longs> {
        let array = made(jni!(self, NewLongArray(items.len() as jint)))?;
        jni!(self, SetLongArrayRegion(array, 0, items.len() as jint, items.as_ptr()));
        Ok(Longs(array))
    }

    /// Lends the elements of a primitive array. Garbage collection may wait meanwhile, so `copy` only copies.
    pub fn pinned<T>(
        self,
        array: Object,
        writes: bool,
        copy: impl FnOnce(*mut c_void) -> Result<T>,
    ) -> Result<T> {
        let start = made(jni!(self, GetPrimitiveArrayCritical(array.0, ptr::null_mut())))?;
        let outcome = copy(start);
        jni!(self, ReleasePrimitiveArrayCritical(array.0, start, if writes { 0 } else { JNI_ABORT }));
        outcome
    }

    /// The address of a direct buffer's element 0, whatever its position.
    pub fn address(self, buffer: Object) -> *mut c_void {
        jni!(self, GetDirectBufferAddress(buffer.0))
    }

    /// A `ByteBuffer` over memory that Java keeps alive for it.
    pub fn new_buffer(self, start: *mut c_void, size: jint) -> Result<Object> {
        made(jni!(self, NewDirectByteBuffer(start, size.into()))).map(Object)
    }

    pub fn global(self, object: Object) -> Result<Global> {
        made(jni!(self, NewGlobalRef(object.0)))
            .map(Global)
            .map_err(|_| Failure::no_memory(size_of::<Global>()))
    }

    pub fn delete(self, global: Global) {
        jni!(self, DeleteGlobalRef(global.0));
    }

    pub fn factory(self, class: &CStr, name: &CStr) -> Result<Factory> {
        let class: jclass = made(jni!(self, FindClass(class.as_ptr())))?;
        let signature = c"(II[B)Ljava/lang/Throwable;";
        let method = made(jni!(self, GetStaticMethodID(class, name.as_ptr(), signature.as_ptr())))?;
        Ok(Factory(self.global(Object(class))?, method))
    }

    pub fn throw(self, Factory(class, method): &Factory, first: jint, second: jint, bytes: Bytes) {
        let arguments = [jvalue { i: first }, jvalue { i: second }, jvalue { l: bytes.0 }];
        let exception = jni!(self, CallStaticObjectMethodA(class.0, *method, arguments.as_ptr()));
        if !jni!(self, ExceptionCheck()) {
            jni!(self, Throw(exception));
        }
    }
}

/// A vector whose length Java chose, so that too much is an exception and not an abort.
pub fn zeroed<T: Copy + Default>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| Failure::no_memory(count * size_of::<T>()))?;
    items.resize(count, T::default());
    Ok(items)
}
