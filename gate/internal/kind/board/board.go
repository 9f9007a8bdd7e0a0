// Package board is the action board.post.
package board

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cedar-policy/cedar-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/internal/egress"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/internal/policy"
	"github.com/cordon/cordon/gate/secret"
	"github.com/cordon/cordon/shared/config"
)

const (
	// maxText is within the 40,000 characters past which Slack cuts a message.
	maxText = 32 << 10
	timeout = 30 * time.Second
	// maxAttempts bounds the posts to a board that asks for no pause at all.
	maxAttempts = 10
)

// Kind describes board.post.
func Kind() kind.Kind {
	return kind.Kind{
		Name: events.KindBoardPost, Resource: "Board", Section: "boards", MaxBytes: maxText,
		Words: kind.Words{
			Heading: "Boards",
			Python:  `cordon.post("NAME", text)`,
			Node:    `await cordon.post("NAME", text)`,
			Bash:    `cordon post NAME TEXT`,
			Intent:  func(r action.Record) string { return "Post to " + r.Target },
		},
		Freeze: freeze,
		Destination: func(env kind.Env, target string) (string, error) {
			b := env.Config.Boards[target]
			return fmt.Sprintf("the %s URL in secret %s", b.Kind, b.Secret), nil
		},
		Schema: policy.Fields{"text": policy.String, "bytes": policy.Long},
		Context: func(f action.Frozen, payload []byte) cedar.RecordMap {
			return cedar.RecordMap{"text": cedar.String(payload), "bytes": cedar.Long(f.Payload.Size)}
		},
		Needs: func(c *config.Config, target string) kind.Needs {
			name := c.Boards[target].Secret
			return kind.Needs{Secrets: []string{name}, Address: name, Timeout: timeout}
		},
		Ready: func(c *config.Config, target string, secrets map[string]secret.Value) error {
			_, err := address(c.Boards[target], secrets[c.Boards[target].Secret])
			return err
		},
		JudgesPayload: true,
		Do:            post,
	}
}

func freeze(_ *config.Config, p events.Proposal) (action.Frozen, error) {
	switch {
	case !utf8.Valid(p.Body):
		return action.Frozen{}, errors.New("the text is not UTF-8")
	case len(bytes.TrimSpace(p.Body)) == 0:
		return action.Frozen{}, errors.New("the text is empty")
	}
	// The summary goes in the log for good, so it holds none of the text.
	return action.Frozen{Summary: fmt.Sprintf("post %d characters", utf8.RuneCount(p.Body))}, nil
}

// message is what a board of the given kind is sent.
func message(boardKind string, r action.Record, text string) map[string]any {
	// A zero-width space keeps Slack, Mattermost and Discord from reading a mention.
	const gap = "\u200b"
	text = regexp.MustCompile(`(?i)@(channel|here|everyone|all|group)(\b|_)`).ReplaceAllString(text, "@"+gap+"${1}${2}")
	if boardKind == "slack" {
		return map[string]any{
			"text":  strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text),
			"parse": "none", "link_names": false,
			// A preview would fetch a URL that the code chose.
			"unfurl_links": false, "unfurl_media": false,
		}
	}
	return map[string]any{
		"text": strings.NewReplacer("<!", "<"+gap+"!", "<@", "<"+gap+"@").Replace(text),
		"task": r.Task, "run_id": r.RunID, "action_id": r.ID,
	}
}

func address(board config.Board, value secret.Value) (*url.URL, error) {
	u, err := url.Parse(value.Reveal())
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, fmt.Errorf("the secret %q is not an https URL", board.Secret)
	case u.Scheme == "http" && !board.Private:
		return nil, fmt.Errorf("the secret %q is a plain http URL, which needs private: true", board.Secret)
	}
	return u, nil
}

func post(ctx context.Context, env kind.Env, r action.Record, payload []byte) kind.Result {
	return Send(ctx, env, r.Target, r.ID, message(env.Config.Boards[r.Target].Kind, r, string(payload)))
}

// Send posts a message, which is about an action, to the named board as JSON.
func Send(ctx context.Context, env kind.Env, name, actionID string, message map[string]any) kind.Result {
	board := env.Config.Boards[name]
	value, err := env.Secrets(ctx, board.Secret)
	if err != nil {
		return kind.Failed(err)
	}
	u, err := address(board, value)
	if err != nil {
		return kind.Failed(err)
	}
	body, err := json.Marshal(message)
	if err != nil {
		return kind.Failed(err)
	}
	login := &http.Request{Header: http.Header{"Content-Type": {"application/json"}}}
	if password, ok := u.User.Password(); ok {
		login.SetBasicAuth(u.User.Username(), password)
	}
	reply, failure := send(ctx, env.HTTP, egress.Request{
		Method: http.MethodPost, URL: u, Header: login.Header, Body: body, ActionID: actionID,
		Private: board.Private, Timeout: timeout, MaxReply: 1 << 20,
	})
	who := fmt.Sprintf("board %q", name)
	if failure != nil && failure.Status == 0 {
		result := kind.Broken(who, failure)
		// Some services put the token in the host's name.
		result.Reason = strings.ReplaceAll(result.Reason, u.Hostname(), secret.Mark)
		return result
	}
	// Only the status is passed on: an error page often quotes the URL.
	answer := fmt.Sprintf("%s answered %d %s", who, reply.Status, http.StatusText(reply.Status))
	switch {
	case reply.Status >= http.StatusInternalServerError: // the board, or a gateway before it, may have failed after posting
		return kind.Result{Status: events.ActionUnknown, Sent: true, Reason: fmt.Sprintf("%s; %v", answer, kind.ErrUnknown)}
	case reply.Status >= http.StatusMultipleChoices:
		return kind.Result{Status: events.ActionFailed, Sent: true, Reason: answer}
	}
	return kind.Result{Status: events.ActionDone, Sent: true}
}

// send tries again after a 429, which means that nothing was posted, if the
// pause that the board asks for leaves half of the time limit for the answer.
func send(ctx context.Context, client *egress.Client, r egress.Request) (egress.Reply, *egress.Error) {
	deadline := time.Now().Add(timeout)
	for attempt := 1; ; attempt++ {
		reply, failure := client.Send(ctx, r)
		seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16)
		pause := time.Duration(seconds) * time.Second
		r.Timeout = (time.Until(deadline) - pause).Round(time.Second)
		if reply.Status != http.StatusTooManyRequests || err != nil || r.Timeout < timeout/2 || attempt == maxAttempts {
			return reply, failure
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return reply, failure
		}
	}
}
