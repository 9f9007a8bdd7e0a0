package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/audit"
	"github.com/cordon/cordon/shared/audit/dynamo"
	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/stack"
)

// maxPayload is what an answer may take, with a margin for the names of fields.
const maxPayload = events.MaxPayloadBytes - 64<<10

// encode leaves <, > and & as they are, which would otherwise take six bytes each.
func encode(v any) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return buf.Bytes(), err
}

func encodedSize(v any) int {
	encoded, _ := encode(v) // a value that cannot be encoded fails when it is answered
	return len(encoded)
}

// part is a stream or a file of a result.
type part struct {
	size     int // in the payload
	hash     func() string
	inline   func()
	url      *string
	isStream bool
	// garbled means that JSON would alter the part, so only a URL gives its bytes.
	garbled bool
	text    string // of a stream
}

// fit gives URLs in place of as few of a result's parts as will let it fit in
// a payload. The log already keeps each part as a blob, so nothing is stored again.
func (t transfers) fit(ctx context.Context, whole events.Result) (events.Result, error) {
	r := whole
	r.Stdout, r.Stderr, r.Files = "", "", slices.Clone(whole.Files)
	stream := func(text string, into, url *string) part {
		return part{
			size: encodedSize(text), hash: func() string { return audit.Sum([]byte(text)) },
			inline: func() { *into = text }, url: url, isStream: true, text: text, garbled: !utf8.ValidString(text),
		}
	}
	parts := []part{stream(whole.Stdout, &r.Stdout, &r.StdoutURL), stream(whole.Stderr, &r.Stderr, &r.StderrURL)}
	for i, f := range whole.Files {
		r.Files[i].Content = nil
		parts = append(parts, part{
			size: base64.StdEncoding.EncodedLen(len(f.Content)), hash: func() string { return f.SHA256 },
			inline: func() { r.Files[i].Content = f.Content }, url: &r.Files[i].URL,
		})
	}
	if deleted, _ := encode(r.FilesDeleted); len(deleted) > maxPayload/16 { // strings always encode
		var err error
		if r.FilesDeletedURL, err = t.put(ctx, r.Task, deleted); err != nil {
			return events.Result{}, noURL(r.RunID, err)
		}
		r.FilesDeleted = []string{}
	}
	if encodedSize(r) > maxPayload/2 {
		abridge(&r)
	}
	size := encodedSize(r)
	for _, p := range parts {
		size += p.size
	}
	// The largest files go first, and the streams last: most callers want those at once.
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.size, a.size)) })
	for _, p := range parts {
		if size > maxPayload || p.garbled {
			url, err := t.linkPart(ctx, r.Task, p)
			if err != nil {
				return events.Result{}, noURL(r.RunID, err)
			}
			if size > maxPayload && len(url) < p.size {
				*p.url, size = url, size-p.size+len(url)
				continue
			}
			if p.garbled {
				*p.url = url // the margin has room for both streams'
			}
		}
		p.inline()
	}
	return r, nil
}

func noURL(runID string, err error) error {
	refusal := events.Errorf(events.CodeInternal, "run %s has ended, but no URL can be made for its output: %w", runID, err)
	refusal.RunID = runID
	return refusal
}

// linkPart copies a short stream to the bucket, since the log may keep it in the state table.
// It does that only with a run's whole output, which is then too small for another part to need a URL.
func (t transfers) linkPart(ctx context.Context, task string, p part) (string, error) {
	if p.garbled && len(p.text) <= dynamo.MaxSmall {
		return t.put(ctx, task, []byte(p.text))
	}
	return t.link(ctx, schema.BlobRoot+p.hash())
}

// rank puts a stream among the files only if it could not fit in any case.
func (p part) rank() int {
	if p.isStream && p.size < maxPayload/2 {
		return 1
	}
	return 0
}

// abridge shortens the text that the code chose and that no URL can replace.
// Only a result made to be awkward needs it. The log has that text whole.
func abridge(r *events.Result) {
	cut := func(s *string, n int) {
		if len(*s) > n {
			*s = strings.ToValidUTF8((*s)[:n], "") + "…"
		}
	}
	r.FilesSkipped, r.Actions = slices.Clone(r.FilesSkipped), slices.Clone(r.Actions)
	for i := range r.FilesSkipped {
		cut(&r.FilesSkipped[i].Path, 40)
		cut(&r.FilesSkipped[i].Reason, 40)
	}
	for i := range r.Actions {
		cut(&r.Actions[i].Kind, 16)
		cut(&r.Actions[i].Target, 32)
		cut(&r.Actions[i].Reason, 60)
	}
}

// fitAction gives a URL in place of an API's reply that a payload cannot hold.
func (t transfers) fitAction(ctx context.Context, task string, outcome events.Outcome) (events.ActionAnswer, error) {
	answer := events.ActionAnswer{Outcome: outcome}
	if outcome.Response == nil || encodedSize(answer) <= maxPayload {
		return answer, nil
	}
	response := *outcome.Response
	url, err := t.put(ctx, task, response.Body)
	response.Body, answer.Response, answer.BodyURL = nil, &response, url
	return answer, err
}

// put stores content for a day, and returns a URL for it.
func (t transfers) put(ctx context.Context, task string, content []byte) (string, error) {
	key := stack.TransferKey(task, audit.Sum(content))
	if _, err := t.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: &t.bucket, Key: &key, Body: bytes.NewReader(content)}); err != nil {
		return "", err
	}
	return t.link(ctx, key)
}

// link returns a short-lived URL. A browser saves what it names, and never shows it.
func (t transfers) link(ctx context.Context, key string) (string, error) {
	signed, err := t.presign.PresignGetObject(ctx, &s3.GetObjectInput{Bucket: &t.bucket, Key: &key, ResponseContentDisposition: new("attachment")})
	if err != nil {
		return "", err
	}
	return signed.URL, nil
}
