package rpcbench

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A fixed window turns off the pings with which grpc-go measures the path, and
// stream workers spare it a new goroutine for each call. Both make it faster here.
const (
	grpcWindow  = 4 << 20
	grpcWorkers = manyCallers
)

var grpcService = grpc.ServiceDesc{
	ServiceName: "bench.Bench",
	Methods: []grpc.MethodDesc{{
		MethodName: "Echo",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			m := new(wrapperspb.BytesValue)
			return m, decode(m)
		},
	}},
}

func newGRPC(ctx context.Context) (echoer, error) {
	certificate, roots, err := selfSigned()
	if err != nil {
		return echoer{}, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return echoer{}, err
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certificate)), grpc.NumStreamWorkers(grpcWorkers),
		grpc.StaticStreamWindowSize(grpcWindow), grpc.StaticConnWindowSize(grpcWindow))
	server.RegisterService(&grpcService, nil)
	go func() { _ = server.Serve(listener) }() // a failure shows in the calls

	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, "")),
		grpc.WithStaticStreamWindowSize(grpcWindow), grpc.WithStaticConnWindowSize(grpcWindow))
	if err != nil {
		server.Stop()
		return echoer{}, err
	}
	request := newRequest()
	return echoer{
		call: func(ctx context.Context) error {
			response := new(wrapperspb.BytesValue)
			return checkEcho(request, response, conn.Invoke(ctx, "/bench.Bench/Echo", request, response))
		},
		close: func() {
			_ = conn.Close()
			server.Stop()
		},
	}, nil
}

func selfSigned() (tls.Certificate, *x509.CertPool, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, roots, nil
}
