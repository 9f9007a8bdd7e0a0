package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// NoProject is the project of the default configuration, which has no file.
const NoProject = "(no configuration)"

// ProjectID says whose tasks these are: the file's project key, else its real
// path. It is empty where the store serves no other project.
func (c *Config) ProjectID() string {
	if c.SoleProject {
		return ""
	}
	return cmp.Or(c.Project, c.realPath, c.Path, NoProject)
}

// Owns reports whether something that was stored under project may be used from
// this configuration. What was stored without a project belongs to every one.
func (c *Config) Owns(project string) bool { return project == "" || project == c.ProjectID() }

// Scoped returns the sort key under which a project keeps its own copy of an item.
func Scoped(project, sort string) string {
	if project == "" {
		return sort
	}
	sum := sha256.Sum256([]byte(project))
	return fmt.Sprintf("project/%x/%s", sum[:16], sort)
}

func (c *Config) resolveProject() {
	// Parse may be given a path at which there is no file, and then Path stands in.
	c.realPath, _ = filepath.EvalSymlinks(c.Path)
}

// project keeps a name from being taken for a path, or for NoProject.
func (k *Checker) project(name string) {
	k.Need(len(name) <= 128 && strings.Trim(name, letters+digits+"-_.") == "", "project", "a project's name has at most 128 letters, digits and -_.")
}
