package linux

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/sandbox/linux/launch"
)

const stepNamespaces = "making namespaces"

// checkKernel refuses a kernel that counts processes for the whole host user,
// and not for each user namespace.
func checkKernel() error {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // a failure reads as version 0
	release := unix.ByteSliceToString(name.Release[:])
	if _, _ = fmt.Sscanf(release, "%d.%d", &major, &minor); major*1000+minor < 5014 {
		return events.Errorf(events.CodeSandbox, "the sandbox needs Linux 5.14 or later, and this is %s", release).
			WithHint("upgrade the kernel, or use a deployed stack with --stack NAME")
	}
	return nil
}

// explain turns a step that failed into a refusal that names the fix.
func explain(step string, err error) *events.Error {
	program, _ := os.Executable()
	return events.Errorf(events.CodeSandbox, "the sandbox cannot be built: %s: %w", step, err).
		WithHint("%s", hintFor(step, err, program, func(name string) string {
			value, _ := os.ReadFile("/proc/sys/" + name) // a kernel without the setting has no such restriction
			return strings.TrimSpace(string(value))
		}))
}

// hintFor names what to change on this machine. sysctl reads a kernel setting.
func hintFor(step string, err error, program string, sysctl func(name string) string) string {
	denied := errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES)
	switch {
	case errors.Is(err, launch.ErrNoUser):
		return "run cordon as an ordinary user, or give this user namespace a range of ids"
	case step == stepFilter:
		return "use a kernel built with CONFIG_SECCOMP_FILTER, on x86-64 or arm64"
	case sysctl("user/max_user_namespaces") == "0":
		return "user namespaces are turned off; run: sudo sysctl -w user.max_user_namespaces=15000"
	case denied && sysctl("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are for root only; run: sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case denied && sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return fmt.Sprintf(appArmorCure, program)
	case errors.Is(err, unix.ENOSPC):
		return "a limit on namespaces was reached; raise the settings that `sysctl user` lists"
	case denied:
		return "something forbids namespaces or mounts here. In Docker, add --security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined; in a systemd unit, drop RestrictNamespaces and ProtectKernelTunables"
	}
	return "`cordon doctor` checks this machine"
}

const appArmorCure = `AppArmor restricts user namespaces here, as on Ubuntu 24.04. Allow them for this one program:

sudo tee /etc/apparmor.d/cordon <<'END'
abi <abi/4.0>,
profile cordon %q flags=(unconfined) {
  userns,
}
END
sudo apparmor_parser -r /etc/apparmor.d/cordon`
