package lambda

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/stack/archive"
)

const (
	// maxPayload is what a request may take, with a margin for the ids of uploads and the proof of the caller.
	maxPayload = events.MaxPayloadBytes - 128<<10
	// parallel is how many transfers go on at once.
	parallel = 8
)

// input is stdin or a file, and the place for its upload's id.
type input struct {
	content []byte
	inline  func()
	id      *string
}

// shrink uploads the largest of a request's inputs, until the rest fit in a payload.
// Files that are too many for an upload each go as one.
func (c *Client) shrink(ctx context.Context, whole events.Request) (events.Request, error) {
	req, stdin := whole, whole.Input()
	req.Stdin, req.StdinBase64, req.Files = "", nil, slices.Clone(whole.Files)
	// Base64 has a known size, and carries any bytes.
	inputs := []input{{content: stdin, inline: func() { req.StdinBase64 = stdin }, id: &req.StdinUpload}}
	if len(whole.Files) > events.MaxFiles {
		archived, err := archive.Write(whole.Files)
		if err != nil {
			return req, events.AsError(err)
		}
		whole.Files, req.Files = nil, nil
		if err := c.upload(ctx, req.Task, []input{{content: archived, id: &req.FilesUpload}}, true); err != nil {
			return req, err
		}
	}
	for i, f := range whole.Files {
		req.Files[i].Content = nil
		inputs = append(inputs, input{content: f.Content, inline: func() { req.Files[i].Content = f.Content }, id: &req.Files[i].Upload})
	}
	bare, err := json.Marshal(req)
	if err != nil {
		return req, events.AsError(err)
	}
	size := len(bare)
	if size > maxPayload {
		return req, events.Errorf(events.CodeTooLarge, "the code and the files' paths take %d bytes as JSON, and Lambda takes 6 MB", size).
			WithHint("put data that is in the code into a file")
	}
	slices.SortStableFunc(inputs, func(a, b input) int { return cmp.Compare(len(a.content), len(b.content)) })
	for len(inputs) > 0 {
		if size += base64.StdEncoding.EncodedLen(len(inputs[0].content)); size > maxPayload {
			break
		}
		inputs[0].inline()
		inputs = inputs[1:]
	}
	if len(inputs) > 0 {
		err = c.upload(ctx, req.Task, inputs, false)
	}
	return req, err
}

func (c *Client) upload(ctx context.Context, task string, inputs []input, archived bool) error {
	event := events.Event{Op: events.OpUpload, Archive: archived}
	for _, in := range inputs {
		event.Sizes = append(event.Sizes, int64(len(in.content)))
	}
	var places events.Uploads
	if err := c.ask(ctx, task, event, &places); err != nil {
		return err
	}
	if len(places.Uploads) != len(inputs) {
		return events.Errorf(events.CodeInternal, "the run function gave %d places for %d uploads", len(places.Uploads), len(inputs))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, place := range places.Uploads {
		*inputs[i].id = place.ID
		group.Go(func() error {
			_, err := c.transfer(ctx, http.MethodPut, place.URL, inputs[i].content, 1<<10)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return events.Errorf(events.CodeInternal, "an input could not be uploaded, so nothing ran: %w", err)
	}
	return nil
}

// complete replaces each URL in a result with what it names.
func (c *Client) complete(ctx context.Context, r events.Result) (events.Result, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	fetch := func(address *string, limit int64, use func([]byte) error) {
		if *address == "" {
			return
		}
		group.Go(func() error {
			content, err := c.download(ctx, *address, limit)
			if err != nil {
				return err
			}
			*address = ""
			return use(content)
		})
	}
	fetch(&r.StdoutURL, events.MaxStreamBytes, func(b []byte) error { r.Stdout = string(b); return nil })
	fetch(&r.StderrURL, events.MaxStreamBytes, func(b []byte) error { r.Stderr = string(b); return nil })
	fetch(&r.FilesDeletedURL, archive.MaxOverhead, func(b []byte) error { return json.Unmarshal(b, &r.FilesDeleted) })
	for i := range r.Files {
		f := &r.Files[i]
		fetch(&f.URL, min(f.Size, events.MaxFileBytes), func(content []byte) error {
			if sum := sha256.Sum256(content); hex.EncodeToString(sum[:]) != f.SHA256 {
				return fmt.Errorf("the file %q does not match its hash", f.Path)
			}
			f.Content = content
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		refusal := events.Errorf(events.CodeInternal, "run %s has ended, but its output could not be fetched: %w", r.RunID, err).WithHint("look the run up again")
		refusal.RunID = r.RunID
		return events.Result{}, refusal
	}
	return r, nil
}

func (c *Client) download(ctx context.Context, address string, limit int64) ([]byte, error) {
	return c.transfer(ctx, http.MethodGet, address, nil, limit)
}

// transfer makes a request to a signed URL, and again after a passing fault.
func (c *Client) transfer(ctx context.Context, method, address string, body []byte, limit int64) (content []byte, err error) {
	for attempt := 1; ; attempt++ {
		var status int
		content, status, err = c.transferOnce(ctx, method, address, body, limit)
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // the URL is a credential, so it stays out of messages
		}
		if err == nil || status/100 == 4 || attempt == 3 || !sleep(ctx, 100*time.Millisecond<<attempt) {
			return content, err
		}
	}
}

func (c *Client) transferOnce(ctx context.Context, method, address string, body []byte, limit int64) (content []byte, status int, err error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, 0, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, resp.StatusCode, fmt.Errorf("S3 answered %s", resp.Status)
	}
	buf := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), max(limit, 0))+bytes.MinRead)) // so that a large file is held once
	if _, err = buf.ReadFrom(io.LimitReader(resp.Body, limit+1)); err == nil && int64(buf.Len()) > limit {
		err = errors.New("S3 sent more than was expected")
	}
	return buf.Bytes(), resp.StatusCode, err
}
