package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
)

// Value is a part of a YAML file that has yet to be decoded, which calling it does. It is nil for a blank one.
type Value func(into any) error

// ValueOf returns a parsed node as a Value, which refuses unknown keys.
func ValueOf(n ast.Node) Value {
	return guarded(func(into any) error { return yaml.NodeToValue(n, into, yaml.Strict()) })
}

// UnmarshalYAML implements yaml.InterfaceUnmarshaler.
func (v *Value) UnmarshalYAML(decode func(any) error) error {
	*v = guarded(decode)
	return nil
}

// guarded turns a panic of the YAML library into an error. It has one where a list belongs, for any other value that has a tag.
func guarded(decode func(any) error) Value {
	return func(into any) (err error) {
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("it cannot be decoded; look for a tag, such as !!str, where a list belongs (%v)", fault)
			}
		}()
		return decode(into)
	}
}

// Struct decodes a mapping as if the struct that own points to had a field for each key of more, whose
// values are pointers. The decoder is given such a type, so it refuses any other key as it always does.
func (v Value) Struct(own any, more map[string]any) error {
	if v == nil {
		return nil
	}
	var fields []reflect.StructField
	var places []reflect.Value
	for field, place := range reflect.ValueOf(own).Elem().Fields() {
		if key := field.Tag.Get("yaml"); field.IsExported() && more[key] == nil {
			fields, places = append(fields, field), append(places, place)
		}
	}
	for i, key := range slices.Sorted(maps.Keys(more)) {
		place := reflect.ValueOf(more[key]).Elem()
		field := reflect.StructField{Name: fmt.Sprint("More", i), Type: place.Type(), Tag: reflect.StructTag(fmt.Sprintf("yaml:%q", key))}
		fields, places = append(fields, field), append(places, place)
	}
	wide := reflect.New(reflect.StructOf(fields))
	for i, place := range places {
		wide.Elem().Field(i).Set(place)
	}
	err := v(wide.Interface())
	for i, place := range places {
		place.Set(wide.Elem().Field(i))
	}
	return err
}

func hasKey[Struct any](key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[Struct]()), func(f reflect.StructField) bool { return f.Tag.Get("yaml") == key })
}
