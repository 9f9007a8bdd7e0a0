package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestAFileIsWrittenOnceAndOnlyWhenOpened(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lazy")
	var writes atomic.Int32
	for _, content := range []string{"replaced", "whole"} {
		err := writeOnOpen(path, func(f *os.File) {
			writes.Add(1)
			_, _ = f.WriteString(content)
		})
		if info, statErr := os.Stat(path); err != nil || statErr != nil || info.Size() != 0 || writes.Load() != 0 {
			t.Fatalf("before any open: %d writes, %v, %v", writes.Load(), err, statErr)
		}
	}
	var readers errgroup.Group
	for range 8 {
		readers.Go(func() error {
			got, err := exec.CommandContext(t.Context(), "cat", path).Output()
			if string(got) != "whole" {
				t.Errorf("a reader got %q", got)
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil || writes.Load() != 1 {
		t.Errorf("%d writes, %v", writes.Load(), err)
	}
}
