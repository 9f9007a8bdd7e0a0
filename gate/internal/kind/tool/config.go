package tool

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/text"
)

const section = "tools"

// Server is an MCP server whose tools the gate calls for a run. It has a URL or a Command.
type Server struct {
	// URL is the server's Streamable HTTP endpoint.
	URL     string `yaml:"url"`
	Header  string `yaml:"header"` // "Name: text with {secret}"
	Private bool   `yaml:"private"`
	// OAuth makes Secret a client's, and what is sent an access token.
	OAuth *config.OAuth `yaml:"oauth"`
	// Command starts a server that speaks on its standard streams. It runs outside
	// the sandbox, in the configuration's folder, and not on AWS.
	Command []string `yaml:"command"`
	// Env holds the command's variables. A value may hold {secret}.
	Env map[string]string `yaml:"env"`

	Secret  string          `yaml:"secret"`
	Cost    config.Money    `yaml:"cost"`
	Timeout config.Duration `yaml:"timeout"`
	// Operations, if it is not nil, closes the server's other tools.
	Operations *map[string]Operation `yaml:"operations"`
}

// Operation is one of a server's tools.
type Operation struct {
	Tool             string `yaml:"tool"`
	config.Operation `yaml:",inline"`
}

func named(c *config.Config, name string) Server { return config.Target[Server](c, section, name) }

// endpoint returns a remote server as the API that it is to the network.
func (s Server) endpoint() config.API {
	return config.API{URL: s.URL, Secret: s.Secret, Header: s.Header, OAuth: s.OAuth, Private: s.Private, Timeout: s.Timeout}
}

func (s Server) operations() *config.Operations {
	if s.Operations == nil {
		return nil
	}
	all := config.Operations{}
	for name, o := range *s.Operations {
		o.Key = o.Tool
		all[name] = o.Operation
	}
	return &all
}

var (
	toolName     = text.Regexp(`^[\w./:-]{1,128}$`)
	variableName = text.Regexp(`^\w+$`)
)

// isToolName reports whether the gate would call a tool of this name.
func isToolName(name string) bool { return toolName().MatchString(name) }

func check(k *config.Checker, key string, s *Server) {
	s.Timeout = cmp.Or(s.Timeout, config.Duration(30*time.Second))
	if s.URL != "" && s.Secret != "" && s.Header == "" {
		s.Header = "Authorization: Bearer {secret}"
	}
	k.Need((s.URL == "") != (len(s.Command) == 0), key, "give either url, or command as a list like [npx, some-server]")
	if s.URL != "" {
		k.Need(!strings.Contains(s.URL, "{secret}"), key+".url", "cannot contain {secret}; put it in header")
		k.Need(s.Env == nil, key+".env", "belongs to a command")
		k.API(key, s.endpoint())
	} else {
		checkCommand(k, key, s)
	}
	taken := map[string]string{}
	k.Operations(key, s.operations(), s.Cost, func(key string, o config.Operation) {
		k.Need(isToolName(o.Key), key+".tool", "give the tool's name, like create_issue")
		k.Need(o.Request == "" && o.Body == "" && !o.GraphQL, key, "request, body and graphql belong to an API's operation")
		k.Need(taken[o.Key] == "", key+".tool", "%s has the same tool", taken[o.Key])
		taken[o.Key] = key
		for _, name := range slices.Sorted(maps.Keys(o.Input)) {
			k.Need(o.Input[name].In == "", key+".input."+name+".in", "belongs to an API's operation")
		}
	})
}

func checkCommand(k *config.Checker, key string, s *Server) {
	k.Need(s.Header == "" && !s.Private, key, "header and private belong to a url")
	k.Need(s.OAuth == nil, key+".oauth", "belongs to a url")
	k.Need(s.Timeout.Std() <= 5*time.Minute, key+".timeout", "the limit is 5 minutes")
	k.Need(!strings.Contains(strings.Join(s.Command, " "), "{secret}"), key+".command",
		"cannot contain {secret}, since every user of the machine can read a command's arguments; put it in env")
	given := false
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		k.Need(variableName().MatchString(name), key+".env", "%q is not a variable's name", name)
		given = given || strings.Contains(s.Env[name], "{secret}")
	}
	if s.Secret != "" || given {
		k.SecretName(key, s.Secret)
		k.Need(given, key+".env", `must say where the secret goes, like {API_TOKEN: "{secret}"}`)
	}
}
