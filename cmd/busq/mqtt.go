package main

import (
	"cmp"
	"context"
	"crypto/tls"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/cmd/busq/internal/failure"
	"github.com/busq/busq/cmd/busq/internal/mqtt"
)

const mqttPasswordVariable = "BUSQ_MQTT_PASSWORD"

// brokerFlags holds the flags that say how to reach an MQTT broker.
type brokerFlags struct {
	url, user, caFile, certFile, keyFile string
	protocol                             mqtt.Protocol
}

func (a *app) mqttCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "mqtt --broker URL [--in FILTER]... [--out PATTERN]...",
		Short: "Push what an MQTT broker publishes, and publish what is queued",
		Long: `Push what an MQTT broker publishes, and publish what is queued. Each message is
delivered at least once, at QoS 1, and a topic's messages stay in order.

The topic plant/7/alarm is the subject plant.7.alarm. A character that a subject
cannot hold is escaped: a space is _x20. A payload that is JSON stays JSON, and any
other is bytes. Topics that --out covers are never pushed.

While the bridge or the cluster is away, the broker keeps the messages. Mosquitto
keeps only 1,000, and only in memory: raise its max_queued_messages, and turn on
its persistence.

The password comes from BUSQ_MQTT_PASSWORD, or from the file that
BUSQ_MQTT_PASSWORD_FILE names.`,
		Example: `  busq mqtt --broker tcp://127.0.0.1:1883 --in 'plant/#' --out 'plant.*.set'
  busq mqtt --broker tls://broker.example --user busq --in 'meters/+/kwh'`,
		Args: argumentCount(0, 0),
	}
	var broker brokerFlags
	var config mqtt.Config
	flags := command.Flags()
	nonEmptyFlag(flags, &broker.url, "broker", "the broker's `URL`: tcp://host:1883, or tls://host:8883")
	flags.StringArrayVar(&config.In, "in", nil, "push the topics that match this MQTT `FILTER`; may be repeated")
	flags.StringArrayVar(&config.Out, "out", nil, "publish the queues that match this `PATTERN`; may be repeated")
	nonEmptyFlag(flags, &config.ClientID, "client-id", "the `ID` of the session at the broker; by default, one made from the token")
	choiceFlag(command, &broker.protocol, "protocol", []mqtt.Protocol{mqtt.Protocol5, mqtt.Protocol3},
		"speak only this `VERSION` of MQTT")
	nonEmptyFlag(flags, &broker.user, "user", "log in to the broker with this `NAME`")
	nonEmptyFlag(flags, &broker.caFile, "broker-ca-file", "trust only the certificate authority in this PEM `FILE` for the broker")
	nonEmptyFlag(flags, &broker.certFile, "broker-cert-file", "show the broker the client certificate in this PEM `FILE`")
	nonEmptyFlag(flags, &broker.keyFile, "broker-key-file", "the PEM `FILE` with that certificate's key")
	metricsAddress := metricsFlag(flags)
	cobra.CheckErr(command.MarkFlagRequired("broker"))
	command.MarkFlagsRequiredTogether("broker-cert-file", "broker-key-file")

	command.RunE = a.withClient(func(ctx context.Context, c *client.Client, _ []string) (err error) {
		config.Project = a.connection.project
		config.Broker, err = broker.read()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		monitor, stopMonitor, err := a.startMonitor(ctx, *metricsAddress)
		if err != nil {
			return err
		}
		defer stopMonitor()
		return mqtt.Run(ctx, c, monitor, config)
	})
	return command
}

func (f *brokerFlags) read() (mqtt.Broker, error) {
	broker, err := mqtt.ParseBroker(f.url)
	if err != nil {
		return mqtt.Broker{}, failure.Usage("--broker: %v", err)
	}
	broker.Protocol = f.protocol
	broker.User = cmp.Or(f.user, broker.User)
	broker.Password, err = readSecret(mqttPasswordVariable)
	switch {
	case err != nil:
		return mqtt.Broker{}, err
	case broker.Password != "" && broker.User == "":
		return mqtt.Broker{}, failure.Usage("%s needs --user", mqttPasswordVariable)
	case broker.TLS == nil && f.caFile+f.certFile != "":
		return mqtt.Broker{}, failure.Usage("certificates need TLS: start the broker's URL with tls://")
	}
	if f.caFile != "" {
		broker.TLS.RootCAs, err = readAuthority(f.caFile)
		if err != nil {
			return mqtt.Broker{}, failure.Usage("--broker-ca-file: %v", err)
		}
	}
	if f.certFile != "" {
		// The files are read for each connection, so a renewed certificate needs no restart.
		broker.TLS.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
			return &certificate, err
		}
		if _, err := broker.TLS.GetClientCertificate(nil); err != nil {
			return mqtt.Broker{}, failure.Usage("--broker-cert-file and --broker-key-file: %v", err)
		}
	}
	return broker, nil
}
