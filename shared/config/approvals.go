package config

import (
	"net/url"
	"slices"
	"strings"
)

// notices keeps code off the approvers' board, where it could forge a notice with a link of its own.
func (k *Checker) notices(c *Config) {
	name, console := c.Approvals.Notify, c.Approvals.ConsoleURL
	if name == "" {
		return
	}
	board, defined := c.Boards[name]
	k.Need(defined, "approvals.notify", "there is no board %q under boards", name)
	for _, task := range c.TaskNames() {
		k.Need(!slices.ContainsFunc(c.Tasks[task].Boards, func(other string) bool { return c.Boards[other].Secret == board.Secret }),
			"approvals.notify", "task %s can post to this board, and so could forge a notice; give the notices a board of their own", task)
	}
	u, err := url.Parse(console)
	k.Need(console != "", "approvals.notify", "a notice links to the console, so give approvals.console_url too")
	k.Need(err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && strings.Trim(u.Path, "/") == "" && !strings.ContainsAny(console, "<>|&?#@ "),
		"approvals.console_url", "%q is not like https://cordon.example.com", console)
}
