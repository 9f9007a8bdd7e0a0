package gate

import (
	"slices"
	"time"

	"github.com/cordon/cordon/shared/config"
)

// Needs is what carrying out a configuration's actions takes. The stack's IAM rights are made from it.
type Needs struct {
	// Secrets are the names of the secrets that are read.
	Secrets []string
	// Addresses are those of them that say where an action goes.
	Addresses []string
	// Stores are the names of the stores that are written to.
	Stores []string
	// Timeout is that of the slowest effect.
	Timeout time.Duration
}

// NeedsOf asks each kind of action for its needs. A target that no task lists has none.
func NeedsOf(c *config.Config) Needs {
	c, _ = Loader().Complete(c) // a faulty section has no needs, and CheckPolicy reports it
	var all Needs
	for _, k := range kinds() {
		for _, task := range c.Tasks {
			for _, target := range k.Listed(task) {
				needs := k.Needs(c, target)
				all.Secrets = append(all.Secrets, needs.Secrets...)
				all.Addresses = append(all.Addresses, needs.Address)
				all.Stores = append(all.Stores, needs.Store)
				all.Timeout = max(all.Timeout, needs.Timeout)
			}
		}
	}
	for _, names := range []*[]string{&all.Secrets, &all.Addresses, &all.Stores} {
		slices.Sort(*names)
		*names = slices.DeleteFunc(slices.Compact(*names), func(name string) bool { return name == "" })
	}
	return all
}
