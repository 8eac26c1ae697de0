package sqs

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"maps"
	"slices"
)

const namespace = "http://queue.amazonaws.com/doc/2012-11-05/"

func encodeXML(action, requestID string, output any) ([]byte, error) {
	body := bytes.NewBufferString(xml.Header + "<" + action + `Response xmlns="` + namespace + `">`)
	if _, empty := output.(none); !empty {
		if err := xml.NewEncoder(body).EncodeElement(output, element(action+"Result")); err != nil {
			return nil, err
		}
	}
	body.WriteString("<ResponseMetadata><RequestId>" + requestID + "</RequestId></ResponseMetadata></" + action + "Response>")
	return body.Bytes(), nil
}

func element(name string) xml.StartElement { return xml.StartElement{Name: xml.Name{Local: name}} }

// A blob is binary data, which both wire formats carry in base64.
type blob []byte

func (b blob) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return e.EncodeElement(base64.StdEncoding.EncodeToString(b), start)
}

// attributes are a queue's attributes or a message's system attributes, by name.
type attributes map[string]string

func (a attributes) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return encodeMap(e, start, "Name", a)
}

func (a messageAttributes) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return encodeMap(e, start, "Name", a)
}

func (t tags) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return encodeMap(e, start, "Key", t)
}

// encodeMap writes each entry of a map as one element, which holds the entry's key and its value.
func encodeMap[Value any](e *xml.Encoder, start xml.StartElement, keyName string, entries map[string]Value) (err error) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		err = errors.Join(err, e.EncodeToken(start), e.EncodeElement(key, element(keyName)),
			e.EncodeElement(entries[key], element("Value")), e.EncodeToken(start.End()))
	}
	return err
}
