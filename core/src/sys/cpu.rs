//! The processors.

/// The CPUs that this process may use, by its affinity mask and its cgroup quota.
pub(crate) fn usable_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Numbers that are equal on machines whose CPUs have the same make, model and instructions.
#[cfg(target_arch = "x86_64")]
pub(crate) fn cpu_identity() -> Vec<u64> {
    use std::arch::x86_64::__cpuid_count;
    let [vendor, model, features, more] = [(0, 0), (1, 0), (7, 0), (7, 1)].map(|(a, b)| __cpuid_count(a, b));
    // The model's `ebx` is left out, because it holds the number of the core that asks.
    let words =
        [vendor.ebx, model.eax, model.ecx, model.edx, features.ebx, features.ecx, features.edx, more.eax];
    // The kernel may have turned these off.
    let usable = [is_x86_feature_detected!("avx2"), is_x86_feature_detected!("avx512f")];
    words.map(u64::from).into_iter().chain(usable.map(u64::from)).collect()
}

/// Numbers that are equal on machines whose CPUs have the same instructions.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
pub(crate) fn cpu_identity() -> Vec<u64> {
    // SAFETY: it has no preconditions.
    [libc::AT_HWCAP, libc::AT_HWCAP2].map(|key| unsafe { libc::getauxval(key) } as u64).into()
}

/// A number that is equal on machines whose CPUs have the same kind of core.
#[cfg(all(target_arch = "aarch64", target_os = "macos"))]
pub(crate) fn cpu_identity() -> Vec<u64> {
    let (mut family, mut size) = (0_u32, size_of::<u32>());
    // SAFETY: it writes at most `size` bytes.
    unsafe {
        libc::sysctlbyname(
            c"hw.cpufamily".as_ptr(),
            (&raw mut family).cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    vec![family.into()]
}
