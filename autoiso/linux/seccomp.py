"""The system call filter, compiled by libseccomp."""

import ctypes
import errno
import os
import termios

from autoiso.base.errors import unsupported_platform
from autoiso.linux import libc, process

# ptrace, unshare, mount and pivot_root stay: debuggers and nested sandboxes need them.
_DENIED = (
    # The kernel keyring is not namespaced, and holds the host's Kerberos and disk keys.
    "add_key keyctl request_key "
    # Frequent sources of kernel exploits that development rarely needs.
    "bpf userfaultfd perf_event_open "
    # Administration of the machine.
    "acct delete_module finit_module init_module kexec_file_load kexec_load quotactl quotactl_fd "
    "reboot swapoff swapon syslog ioperm iopl lookup_dcookie uselib vm86 vm86old "
    # Opens a file without a path, and so without the mounts that hide it.
    "open_by_handle_at"
)
# Its operations bypass this filter. ENOSYS makes programs use their ordinary calls.
_ABSENT = "io_uring_setup io_uring_enter io_uring_register"
_TIOCLINUX = 0x541C
_AF_VSOCK = 40
# Every ABI that a process can switch to. A call in any other kills it.
_OTHER_ABIS = {"x86_64": ["x86", "x32"], "aarch64": ["arm"], "s390x": ["s390"], "ppc64": ["ppc"]}

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_MASKED_EQUAL = 7
_LOW_32_BITS = 0xFFFFFFFF


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def library() -> ctypes.CDLL:
    path = libc.find_library("libseccomp.so.2")
    if path is None:
        raise unsupported_platform("libseccomp is not installed")
    loaded = ctypes.CDLL(path)
    loaded.seccomp_init.restype = ctypes.c_void_p
    return loaded


def _check(result: int) -> None:
    if result < 0:
        raise unsupported_platform(f"libseccomp cannot build the filter: {os.strerror(-result)}")


def compile_filter() -> int:
    """A descriptor that holds the BPF program, as bubblewrap's --seccomp takes it."""
    seccomp = library()
    context = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))

    def deny(name: str, error: int, *comparisons: _Comparison) -> None:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        if number != -1 or comparisons:  # -1: newer than this libseccomp
            array = (_Comparison * len(comparisons))(*comparisons)
            _check(seccomp.seccomp_rule_add_array(context, _FAIL_WITH | error, number, len(array), array))

    def deny_vsock() -> None:
        """vsock reaches the hypervisor, whatever the network namespace."""
        deny("socket", errno.EAFNOSUPPORT, _Comparison(0, _MASKED_EQUAL, _LOW_32_BITS, _AF_VSOCK))

    # A filter cannot see the family in 32-bit x86's socketcall, and so refuses them all. A rule holds only for the
    # ABIs that were added before it, so on a machine with no hypervisor to reach, those programs keep their network.
    has_vsock = os.path.exists("/sys/class/misc/vsock")
    if not has_vsock:
        deny_vsock()
    for abi in _OTHER_ABIS.get(os.uname().machine, []):
        _check(seccomp.seccomp_arch_add(context, seccomp.seccomp_arch_resolve_name(abi.encode())))
    for name in _DENIED.split():
        deny(name, errno.EPERM)
    for name in _ABSENT.split():
        deny(name, errno.ENOSYS)
    # Typing into a terminal (CVE-2017-5226, CVE-2023-28100). The kernel ignores the
    # request's high 32 bits, so the comparison must too (CVE-2019-10063).
    for request in (termios.TIOCSTI, _TIOCLINUX):
        deny("ioctl", errno.EPERM, _Comparison(1, _MASKED_EQUAL, _LOW_32_BITS, request))
    if has_vsock:
        deny_vsock()

    fd = process.memory_file("seccomp")
    _check(seccomp.seccomp_export_bpf(context, fd))
    seccomp.seccomp_release(context)
    os.lseek(fd, 0, os.SEEK_SET)
    return fd
