package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// KindKeys are the keys that kinds of action add to a JSON object. A struct holds them in a field
// tagged `json:"kind_keys,omitempty"`, and in its JSON they stand in that field's place, beside the others.
type KindKeys[T any] map[string]T

// Spread is for the struct's MarshalJSON. plain is the struct, as a type without that method.
func (k KindKeys[T]) Spread(plain any) ([]byte, error) {
	whole, err := json.Marshal(plain)
	if err != nil || len(k) == 0 {
		return whole, err
	}
	own, err := json.Marshal(k)
	if err != nil {
		return nil, err
	}
	// Quotes inside a string are escaped, so only the field can match.
	return bytes.Replace(whole, append([]byte(`"kind_keys":`), own...), own[1:len(own)-1], 1), nil
}

// Gather is for the struct's UnmarshalJSON. It keeps each key that has no field, if its value is a T.
func (k *KindKeys[T]) Gather(data []byte, plain any) error {
	var all map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(data, plain), json.Unmarshal(data, &all)); err != nil {
		return err
	}
	for field := range reflect.TypeOf(plain).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(all, key)
	}
	*k = nil
	for key, raw := range all {
		var value *T
		if json.Unmarshal(raw, &value) == nil && value != nil {
			if *k == nil {
				*k = KindKeys[T]{}
			}
			(*k)[key] = *value
		}
	}
	return nil
}
