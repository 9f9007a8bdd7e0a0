package runner

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// writeOnOpen makes a file, and calls write for it when a process first opens it.
// A lease (see fcntl(2)) has the kernel keep that process waiting, and send this one SIGIO,
// until the file is closed here. Where leases are refused, write is called at once.
func writeOnOpen(path string, write func(*os.File)) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) { // an earlier one may still be leased
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	finish := func() error { write(file); return file.Close() }
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return finish()
	}
	go func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, unix.SIGIO)
		defer signal.Stop(signals)
		for unopened(file) {
			<-signals
		}
		_ = finish() // the lease ends even if closing fails
	}()
	return nil
}

// unopened reports whether file's lease still stands. It changes as soon as a process waits for it.
func unopened(file *os.File) bool {
	lease, err := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0)
	return err == nil && lease == unix.F_WRLCK
}
