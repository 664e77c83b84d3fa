//! Decides which kernels may use programmatic dependent launch.
//!
//! Such a kernel starts before the writes of the kernel ahead of it are visible, which makes the launch cheaper on both
//! the host and the device. It must run `griddepcontrol.wait` before it touches memory.

/// The first compute capability that has it.
pub(crate) const FIRST_ARCHITECTURE: i32 = 90;

/// Whether the PTX of a module with one kernel shows that the kernel waits before every access to memory.
///
/// The compiler may move an access through a `__restrict__` pointer above the wait, and that shows in the PTX. The
/// assembler may do the same to a non-coherent load later, so a kernel that has one never qualifies.
pub(crate) fn is_safe(ptx: &str) -> bool {
    let body = ptx.split_once(".entry ").and_then(|(_, entry)| entry.split_once('{'));
    let Some((before, _)) = body.and_then(|(_, body)| body.split_once("griddepcontrol.wait;")) else { return false };
    let touches_no_memory = |line: &str| {
        line.is_empty() || ["//", ".", "ld.param.", "mov.", "cvta."].iter().any(|start| line.starts_with(start))
    };
    before.lines().map(str::trim).all(touches_no_memory) && !ptx.contains(".nc.") && !ptx.contains("ldu.")
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAIT: &str = "// begin inline asm\n griddepcontrol.wait;\n // end inline asm";
    const LOAD: &str = "ld.global.u32 %r1, [%rd1];";

    fn qualifies(lines: &[&str]) -> bool {
        let start = ".visible .entry k(\n .param .u64 p\n)\n{\n .reg .b64 %rd<2>;\n\n ld.param.u64 %rd1, [p];";
        is_safe(&format!("{start}\n{}\n ret;\n}}", lines.join("\n")))
    }

    #[test]
    fn a_kernel_qualifies_only_if_it_waits_before_every_access() {
        assert!(qualifies(&[WAIT, LOAD]));
        assert!(!qualifies(&[LOAD]));
        assert!(!qualifies(&[LOAD, WAIT]));
        assert!(!qualifies(&["@%p1 bra $L__BB0_2;", WAIT, LOAD]));
        assert!(!qualifies(&[WAIT, "ld.global.nc.u32 %r1, [%rd1];"]));
    }
}
