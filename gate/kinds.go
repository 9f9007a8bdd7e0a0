package gate

import (
	"slices"

	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/kind/api"
	"github.com/cordon/cordon/gate/internal/kind/board"
	"github.com/cordon/cordon/gate/internal/kind/storage"
	"github.com/cordon/cordon/gate/internal/kind/tool"
	"github.com/cordon/cordon/shared/config"
)

// kinds lists the ways out of a sandbox.
func kinds() []kind.Kind {
	return []kind.Kind{
		storage.Kind(),
		board.Kind(),
		api.Kind(),
		tool.Kind(),
	}
}

func kindNamed(name string) (kind.Kind, bool) {
	all := kinds()
	if i := slices.IndexFunc(all, func(k kind.Kind) bool { return k.Name == name }); i >= 0 {
		return all[i], true
	}
	return kind.Kind{}, false
}

// Loader reads a configuration with the section of each kind of action, and refuses any other key.
func Loader() config.Loader {
	l := config.Loader{}
	for _, k := range kinds() {
		if k.Config != nil {
			l[k.Section] = k.Config
		}
	}
	return l
}

// Wording is what it takes to tell a model or a person of one kind of action.
type Wording struct {
	// Kind is the action's name, and Section the key that lists its targets.
	Kind, Section string
	// Replies means that a target answers.
	Replies bool
	kind.Words
}

func wording(k kind.Kind) Wording { return Wording{k.Name, k.Section, k.Replies, k.Words} }

// Wordings returns the wording of each kind of action.
func Wordings() (all []Wording) {
	for _, k := range kinds() {
		all = append(all, wording(k))
	}
	return all
}

// WordingOf returns the wording of one kind of action. It is zero if there is no such kind.
func WordingOf(name string) Wording {
	k, _ := kindNamed(name)
	return wording(k)
}
