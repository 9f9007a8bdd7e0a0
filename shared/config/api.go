package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// SecretPlace stands for an API's secret in its url, query and headers.
const SecretPlace = "{secret}"

// OAuth exchanges an API's secret for an access token, by the client credentials grant.
type OAuth struct {
	TokenURL string   `yaml:"token_url"`
	ClientID string   `yaml:"client_id"`
	Scopes   []string `yaml:"scopes"`
}

// URLs returns the API's url, and then the others by which code may ask for it.
func (a API) URLs() []string {
	if a.KnownAs == nil {
		return []string{a.URL}
	}
	return append([]string{a.URL}, *a.KnownAs...)
}

// Added returns, by name, the headers that the gate adds to each call.
func (a API) Added() map[string]string {
	added := map[string]string{}
	if a.Headers != nil {
		maps.Copy(added, *a.Headers)
	}
	if name, value, ok := strings.Cut(a.Header, ":"); ok {
		added[name] = strings.TrimSpace(value)
	}
	return added
}

// placesSecret reports whether the API says where its secret goes.
func (a API) placesSecret() bool {
	return slices.ContainsFunc(append(slices.Collect(maps.Values(a.Added())), a.URL, a.Query), func(s string) bool { return strings.Contains(s, SecretPlace) })
}

// URLs returns the URLs of each API that a task lists.
func (c *Config) URLs(t Task) map[string][]string {
	urls := map[string][]string{}
	for _, name := range t.APIs {
		if a, ok := c.APIs[name]; ok {
			urls[name] = a.URLs()
		}
	}
	return urls
}

// API checks an API's address and how its secret is sent, but not its operations.
func (k *Checker) API(key string, a API) {
	k.url(key+".url", a.URL, a.Private)
	for _, other := range a.URLs()[1:] {
		k.url(key+".known_as", other, true) // it is never called
		if u, err := url.Parse(other); err == nil {
			k.Need(!strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }), key+".known_as", "write the host %q as clients send it, in its xn-- form", u.Host)
		}
	}
	k.Need(a.Timeout.Std() <= 5*time.Minute, key+".timeout", "the limit is 5 minutes")
	if a.Query != "" {
		parameters, err := url.ParseQuery(a.Query)
		k.Need(err == nil && parameters[""] == nil && strings.Contains(a.Query, "=") && strings.Trim(a.Query, letters+digits+"-._~%=&+,:/@{}") == "" &&
			!strings.ContainsAny(strings.ReplaceAll(a.Query, SecretPlace, ""), "{}"), key+".query", `must be like "key={secret}"`)
	}
	k.headers(key, a)
	if a.Secret == "" {
		k.Need(a.Header == "", key+".header", "needs a secret")
		k.Need(a.OAuth == nil, key+".oauth", "needs a secret, which is the client's")
		k.Need(!a.placesSecret(), key, "contains {secret}, so it needs a secret")
		return
	}
	k.SecretName(key, a.Secret)
	if a.Header != "" {
		name, value, _ := strings.Cut(a.Header, ":")
		k.Need(isHeader(name, value) && strings.Contains(value, SecretPlace), key+".header", `must be like "Authorization: Bearer {secret}"`)
	}
	k.oauth(key+".oauth", a.OAuth, a.Private)
}

func (k *Checker) url(key, text string, private bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		k.Need(!strings.Contains(text, SecretPlace), key, "can contain {secret} only in its path")
		k.Need(false, key, "must be like https://api.example.com/v1")
		return
	}
	k.Need(u.Scheme == "https" || private, key, "plain http needs private: true")
	k.Need(u.User == nil && u.RawQuery == "" && u.Fragment == "", key,
		"cannot contain a user, a query or a fragment; put credentials in secret, with header or query")
	k.Need(strings.Count(strings.ToLower(strings.ReplaceAll(u.Path, " ", "")), SecretPlace) == strings.Count(text, SecretPlace), key, "write {secret} just so: in lower case, with no space or escape")
}

func isHeader(name, value string) bool {
	return name != "" && strings.Trim(name, letters+digits+"-_") == "" && !strings.ContainsFunc(value, unicode.IsControl)
}

func (k *Checker) headers(key string, a API) {
	if a.Headers == nil {
		return
	}
	first, _, _ := strings.Cut(a.Header, ":")
	taken := []string{strings.ToLower(first), "host", "content-length", "transfer-encoding", "connection", "accept-encoding", "idempotency-key"}
	for _, name := range slices.Sorted(maps.Keys(*a.Headers)) {
		k.Need(isHeader(name, (*a.Headers)[name]), key+".headers", "%q is not a header's name, or its value contains a line break", name)
		k.Need(!slices.Contains(taken, strings.ToLower(name)), key+".headers."+name, "is set already, by another key or by the gate")
		taken = append(taken, strings.ToLower(name))
	}
}

func (k *Checker) oauth(key string, o *OAuth, private bool) {
	if o == nil {
		return
	}
	k.Need(!strings.Contains(o.TokenURL, SecretPlace), key+".token_url", "cannot contain {secret}")
	k.url(key+".token_url", o.TokenURL, private)
	k.Need(o.ClientID != "", key+".client_id", "is missing")
}
