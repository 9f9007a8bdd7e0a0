package linux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/channel"
	"github.com/cordon/cordon/shared/sandbox/linux/launch"
)

const (
	readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	inert    = unix.MS_NOSUID | unix.MS_NODEV
	// newRoot is where the root folder is put together. Every machine has /dev,
	// and no mount may come from it, so covering it hides nothing that is needed.
	newRoot = "/dev"
)

// tty is the opener's own terminal. A run starts with none, and can have only those that it makes.
var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// maskedFiles tell of the host's keys and of how it was booted.
var maskedFiles = []string{"/proc/keys", "/proc/cmdline"}

// builder stops at its first error.
type builder struct{ err error }

func (b *builder) do(op, path string, f func(inside string) error) {
	if b.err == nil {
		if err := f(newRoot + path); err != nil {
			b.err = &fs.PathError{Op: op, Path: path, Err: err}
		}
	}
}

// writable begins the options of a tmpfs that the code may write to.
func writable() string { return fmt.Sprintf("uid=%d,gid=%[1]d", launch.CodeID) }

// tmpfsSize gives a tmpfs a size, and a file for each page of it.
func tmpfsSize(size int64) string { return fmt.Sprintf("size=%d,nr_inodes=%d", size, size>>12) }

// beginRoot fills an empty tmpfs with what every sandbox has.
func beginRoot(*plan) error {
	unix.Umask(0o022)
	b := &builder{}
	b.do("detach", "/", func(string) error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	// Once the host's /dev is covered, only a relative path still leads into it.
	b.do("enter", "/dev", func(string) error { return unix.Chdir("/dev") })
	b.fresh("tmpfs", "/", inert, "mode=755")
	for _, name := range devices {
		b.bind(name, "/dev/"+name, false, readOnly&^unix.MOUNT_ATTR_NODEV)
	}

	// One tmpfs serves every writable folder, so one size holds them all.
	b.fresh("tmpfs", scratchDir, inert, writable()+",mode=755,"+tmpfsSize(events.MaxDiskBytes))
	b.do("make", scratchDir+"/tmp", func(at string) error { return errors.Join(unix.Mkdir(at, 0), unix.Chmod(at, 0o1777)) })
	b.bind(newRoot+scratchDir+"/tmp", "/tmp", true, 0)
	b.link("/var/tmp", "../tmp")
	b.fresh("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,max=16")
	b.fresh("proc", "/proc", inert|unix.MS_NOEXEC|unix.MS_RDONLY, "")
	for _, path := range maskedFiles {
		b.do("mask", path, func(at string) error { return unlessMissing(unix.Mount(newRoot+"/dev/null", at, "", unix.MS_BIND, "")) })
	}
	for path, content := range madeFiles {
		b.do("write", path, func(at string) error {
			return inFolder(at, func() error { return os.WriteFile(at, []byte(content), 0o644) })
		})
	}
	for path, target := range madeLinks {
		b.link(path, target)
	}
	return b.err
}

// finishRoot adds p's view to that tmpfs, and puts it in place of the host's files.
func finishRoot(p *plan) error {
	b := &builder{}
	// It is larger than the memory limit, which it counts against, so that the watchdog ends the run first.
	b.fresh("tmpfs", sharedDir, inert, fmt.Sprintf("%s,mode=1777,nr_inodes=65536,size=%d", writable(), p.Memory+64<<20))
	for path, target := range p.Links {
		b.link(path, target)
	}
	for _, m := range p.Mounts {
		if m.Layered {
			b.layer(m.Path, m.Path)
		} else {
			b.bind(m.Path, m.Path, m.Dir, readOnly)
		}
	}
	if p.Disk != events.MaxDiskBytes {
		b.do("resize", scratchDir, func(at string) error { return unix.Mount("", at, "", unix.MS_REMOUNT|inert, tmpfsSize(p.Disk)) })
	}
	for name, dir := range p.Data {
		path := scratchDir + "/work/" + channel.MountPath(name)
		b.do("make", path, makeAsCode)
		b.layer(dir, path)
	}

	b.do("seal", "/", func(at string) error {
		return unix.MountSetattr(unix.AT_FDCWD, at, 0, &unix.MountAttr{Attr_set: readOnly})
	})
	b.do("enter", "/", unix.Chdir)
	// This stacks the old root on the new one, from where it can be taken off.
	b.do("pivot to", "/", func(string) error { return unix.PivotRoot(".", ".") })
	b.do("drop the host's", "/", func(string) error { return unix.Unmount(".", unix.MNT_DETACH) })
	return b.err
}

// makeAsCode makes folders that the code owns, though this process may still be root.
func makeAsCode(path string) error {
	user, _ := unix.SetfsuidRetUid(launch.CodeID) // these calls report no failure
	group, _ := unix.SetfsgidRetGid(launch.CodeID)
	return errors.Join(os.MkdirAll(path, 0o755), unix.Setfsuid(user), unix.Setfsgid(group))
}

func unlessMissing(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// inFolder calls create, and again once path's folder exists if it did not.
func inFolder(path string, create func() error) error {
	err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
			err = create()
		}
	}
	return err
}

func (b *builder) fresh(kind, path string, flags uintptr, options string) {
	b.do("mount "+kind+" on", path, func(at string) error {
		return errors.Join(os.MkdirAll(at, 0o755), unix.Mount(kind, at, kind, flags, options))
	})
}

func (b *builder) link(path, target string) {
	b.do("link", path, func(at string) error { return inFolder(at, func() error { return unix.Symlink(target, at) }) })
}

// bind copies the mounts at and below source to path, and restricts the copies.
func (b *builder) bind(source, path string, dir bool, restrictions uint64) {
	b.do("share", path, func(at string) error {
		create := func() error { return unix.Mknod(at, unix.S_IFREG|0o644, 0) }
		if dir {
			create = func() error { return unix.Mkdir(at, 0o755) }
		}
		if err := inFolder(at, create); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := unix.Mount(source, at, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return err
		}
		return unix.MountSetattr(unix.AT_FDCWD, at, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: restrictions})
	})
}

// layer mounts source on path through an overlay with no writable layer, which needs two
// lower ones. A descriptor names the folder, whose path may hold a colon or a comma.
func (b *builder) layer(source, path string) {
	const empty = "/var/empty"
	var dir int
	b.do("open", path, func(string) (err error) {
		dir, err = unix.Open(source, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		return errors.Join(err, os.MkdirAll(newRoot+empty, 0o755))
	})
	b.fresh("overlay", path, inert|unix.MS_RDONLY, fmt.Sprintf("lowerdir=/proc/self/fd/%d:%s", dir, newRoot+empty))
	b.do("close", path, func(string) error { return unix.Close(dir) })
}
