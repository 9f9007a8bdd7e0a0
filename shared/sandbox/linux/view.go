package linux

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// add makes path resolve inside as it does outside: each link on the way is
// copied, and the file or folder at the end is mounted. It returns that end.
func (v *view) add(path string, layered bool) (string, error) {
	links, sources := map[string]string{}, map[string]fs.FileInfo{}
	at, rest, isDir := "/", strings.Split(path, "/"), true
	for hops := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		if next == at {
			continue
		}
		info, err := os.Lstat(next)
		switch {
		case err != nil:
			return "", err
		case info.IsDir() || info.Mode().IsRegular():
			at, isDir = next, info.IsDir()
			continue
		case info.Mode()&fs.ModeSymlink == 0:
			return "", &fs.PathError{Op: "mount", Path: next, Err: errors.New("not a regular file or a folder")}
		}
		target, err := os.Readlink(next)
		if hops++; err != nil || hops > 40 {
			return "", &fs.PathError{Op: "follow", Path: next, Err: errors.New("the link cannot be followed")}
		}
		sources[next] = info
		if links[next] = target; filepath.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	var err error
	if sources[at], err = os.Lstat(at); err != nil {
		return "", err
	}
	maps.Copy(v.sources, sources)
	maps.Copy(v.Links, links)
	v.Mounts = append(v.Mounts, mount{Path: at, Dir: isDir, Layered: layered && isDir})
	return at, nil
}

// outdated reports whether something in the view has been replaced on the host.
// A mount keeps the folder that it was made from, which is empty once deleted.
func (v view) outdated() bool {
	for path, was := range v.sources {
		if now, err := os.Lstat(path); err != nil || !os.SameFile(was, now) || !was.ModTime().Equal(now.ModTime()) {
			return true
		}
	}
	return false
}

// addPresent adds those of paths that exist.
func (v *view) addPresent(paths ...string) {
	for _, path := range paths {
		_, _ = v.add(path, false)
	}
}

// prune drops whatever lies inside a mounted folder, since it is there already.
func (v *view) prune() {
	slices.SortFunc(v.Mounts, func(a, b mount) int { return strings.Compare(a.Path+"/", b.Path+"/") })
	v.Mounts = slices.CompactFunc(v.Mounts, func(a, b mount) bool { return a.Path == b.Path })
	covered := func(path string) bool {
		return slices.ContainsFunc(v.Mounts, func(m mount) bool { return m.Path != path && contains(m.Path, path) })
	}
	maps.DeleteFunc(v.Links, func(path, _ string) bool { return covered(path) })
	v.Mounts = slices.DeleteFunc(slices.Clone(v.Mounts), func(m mount) bool { return covered(m.Path) })
}

// contains reports whether path is dir or lies inside it. Both are clean and absolute.
func contains(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
