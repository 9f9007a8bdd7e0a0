//go:build linux

package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon/drills/report"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/action"
	"github.com/cordon/cordon/gate/review"
)

type security []map[string][]string

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
}

type response struct {
	Ref     string `json:"$ref"`
	Content map[string]struct{ Schema *jsonschema.Schema }
}

type operation struct {
	Security   security
	Parameters []parameter
	Responses  map[string]response
}

type document struct {
	Security   security
	Paths      map[string]map[string]operation
	Components struct {
		Parameters map[string]parameter
		Responses  map[string]response
		Schemas    map[string]*jsonschema.Schema
	}
}

func loadDocument(t *testing.T) (doc document) {
	source, err := openAPI()
	check(t, err)
	check(t, json.Unmarshal([]byte(strings.ReplaceAll(string(source), "#/components/schemas/", "#/$defs/")), &doc))
	return doc
}

func lastPart(ref string) string { return ref[strings.LastIndex(ref, "/")+1:] }

// admits checks a reply against the schema of its route and status.
func (doc document) admits(route string, r reply) error {
	method, path, _ := strings.Cut(route, " ")
	responses := doc.Paths[path][strings.ToLower(method)].Responses
	res, listed := responses[strconv.Itoa(r.status)]
	if !listed {
		res = doc.Components.Responses[lastPart(responses["default"].Ref)]
	}
	schema := res.Content[r.header.Get("Content-Type")].Schema
	if schema == nil {
		return fmt.Errorf("there is no schema for %d as %s", r.status, r.header.Get("Content-Type"))
	}
	if schema.Type == "string" {
		return nil // any stream of events is one
	}
	resolved, err := (&jsonschema.Schema{AllOf: []*jsonschema.Schema{schema}, Defs: doc.Components.Schemas}).Resolve(nil)
	var value any
	if err = cmp.Or(err, json.Unmarshal([]byte(r.body), &value)); err != nil {
		return err
	}
	return resolved.Validate(value)
}

func TestOpenAPIHasTheRoutesWithTheirRolesAndParameters(t *testing.T) {
	doc := loadDocument(t)
	documented := map[string]string{}
	for path, operations := range doc.Paths {
		for method, op := range operations {
			if op.Security == nil {
				op.Security = doc.Security
			}
			var roles, query []string
			for _, choice := range op.Security {
				roles = slices.AppendSeq(roles, maps.Keys(choice))
			}
			unnamed := path
			for _, p := range op.Parameters {
				if p.Ref != "" {
					p = doc.Components.Parameters[lastPart(p.Ref)]
				}
				switch p.In {
				case "query":
					query = append(query, p.Name)
				case "path":
					unnamed = strings.Replace(unnamed, "{"+p.Name+"}", "", 1)
				}
			}
			if strings.Contains(unnamed, "{") {
				t.Errorf("%s %s does not describe its path's parameter", method, path)
			}
			documented[strings.ToUpper(method)+" "+path] = fmt.Sprint(roles, query)
		}
	}
	for _, rt := range new(Server).routes() {
		name := rt.method + " " + rt.path
		if want := fmt.Sprint(rt.roles, rt.query); documented[name] != want {
			t.Errorf("%s takes %s, and the document says %q", name, want, documented[name])
		}
		delete(documented, name)
	}
	if len(documented) > 0 {
		t.Errorf("documented and not served: %v", documented)
	}
}

func TestOpenAPIHasEveryField(t *testing.T) {
	doc := loadDocument(t)
	for name, value := range map[string]any{
		"Health": health{}, "Accepted": accepted{}, "Refusal": events.Refusal{}, "Task": events.Description{}, "Request": events.Request{}, "Result": events.Result{},
		"Chunk": chunk{}, "RunSummary": events.RunSummary{}, "Cancelled": events.Cancelled{}, "Outcome": events.Outcome{},
		"ActionSummary": actionSummary{}, "ActionRecord": action.Record{}, "ActionDetail": review.Detail{}, "Decision": decision{},
		"Spend": review.Spend{}, "DrillReport": report.Report{},
	} {
		got, want := doc.fields(doc.Components.Schemas[name], ""), fields(reflect.TypeOf(value), "")
		for _, field := range slices.Concat(got, want) {
			if documented := slices.Contains(got, field); documented != slices.Contains(want, field) {
				t.Errorf("%s%s: in the document, %t; in the code, %t", name, field, documented, !documented)
			}
		}
	}
}

func (doc document) fields(s *jsonschema.Schema, prefix string) (names []string) {
	if s == nil {
		return nil
	}
	for _, part := range append([]*jsonschema.Schema{doc.Components.Schemas[lastPart(s.Ref)], s.Items}, s.AllOf...) {
		names = append(names, doc.fields(part, prefix)...)
	}
	for name, property := range s.Properties {
		names = append(append(names, prefix+"."+name), doc.fields(property, prefix+"."+name)...)
	}
	return names
}

func fields(typ reflect.Type, prefix string) (names []string) {
	for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct || typ == reflect.TypeFor[time.Time]() {
		return nil
	}
	onlyOnLambda := []string{"stdin_upload", "files_upload", "files_deleted_url", "upload", "stdout_url", "stderr_url", "url"}
	for _, f := range reflect.VisibleFields(typ) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" && !slices.Contains(onlyOnLambda, name) {
			names = append(append(names, prefix+"."+name), fields(f.Type, prefix+"."+name)...)
		}
	}
	return names
}
