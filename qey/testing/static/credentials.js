// Puts an emulated key behind navigator.credentials. This file is one function. Its argument takes
// a request as JSON, and promises the reply as JSON. Whoever answers adds the frame's origin.
(ask) => {
  if (!globalThis.PublicKeyCredential) return; // no secure context, so no WebAuthn

  const toText = (source) => {
    const bytes = ArrayBuffer.isView(source)
      ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
      : new Uint8Array(source);
    const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  };
  const toBuffer = (text) => {
    if (text === undefined) return null;
    const letters = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
    return Uint8Array.from(letters, (letter) => letter.charCodeAt(0)).buffer;
  };
  const isBuffer = (value) =>
    ArrayBuffer.isView(value) || Object.prototype.toString.call(value) === "[object ArrayBuffer]";

  // The members that are bytes in a page, and base64url in JSON: WebAuthn § 5.1.8 and § 10.1.
  const BINARY_INPUTS = [
    /^\.(challenge|user\.id|(allow|exclude)Credentials\.\d+\.id)$/,
    /^\.extensions\.(credBlob|largeBlob\.write|prf\.(eval|evalByCredential\..*)\.(first|second))$/,
  ];
  const BINARY_OUTPUTS = [/^\.(getCredBlob|largeBlob\.blob|prf\.results\.(first|second))$/];
  const MAX_DEPTH = 30;

  // Copies a value, and converts each member whose path matches one of the patterns.
  function copy(value, patterns, convert, path = "", depth = 0) {
    if (value === undefined) return value;
    if (patterns.some((pattern) => pattern.test(path))) return convert(value, path);
    if (value === null || typeof value !== "object") return value;
    if (depth > MAX_DEPTH) throw new TypeError("publicKey is nested too deeply.");
    const member = (each, name) => copy(each, patterns, convert, `${path}.${name}`, depth + 1);
    if (Symbol.iterator in value) return Array.from(value, member);
    return Object.fromEntries(
      Object.entries(value).map(([name, each]) => [name, member(each, name)]),
    );
  }

  const optionsAsJson = (publicKey) =>
    copy(publicKey, BINARY_INPUTS, (value, path) => {
      if (isBuffer(value)) return toText(value);
      throw new TypeError(`publicKey${path} is not an ArrayBuffer or a view of one.`);
    });

  // Like the browser's own objects, ours have no properties but those of their prototypes.
  // So each getter and method there looks here first.
  const membersOf = new WeakMap();
  for (const { prototype } of [
    Credential,
    PublicKeyCredential,
    AuthenticatorResponse,
    AuthenticatorAttestationResponse,
    AuthenticatorAssertionResponse,
  ]) {
    for (const name of Object.keys(prototype)) {
      const property = Object.getOwnPropertyDescriptor(prototype, name);
      const part = property.get ? "get" : "value";
      property[part] = new Proxy(property[part], {
        apply(native, self, given) {
          if (!membersOf.has(self)) return Reflect.apply(native, self, given);
          const member = membersOf.get(self)[name];
          return part === "get" ? member : member();
        },
      });
      Object.defineProperty(prototype, name, property);
    }
  }

  function instance({ prototype }, members) {
    const made = Object.create(prototype);
    membersOf.set(made, members);
    return made;
  }

  const attestation = (json) =>
    instance(AuthenticatorAttestationResponse, {
      clientDataJSON: toBuffer(json.clientDataJSON),
      attestationObject: toBuffer(json.attestationObject),
      getAuthenticatorData: () => toBuffer(json.authenticatorData),
      getPublicKey: () => toBuffer(json.publicKey),
      getPublicKeyAlgorithm: () => json.publicKeyAlgorithm,
      getTransports: () => [...json.transports],
    });

  const assertion = (json) =>
    instance(AuthenticatorAssertionResponse, {
      clientDataJSON: toBuffer(json.clientDataJSON),
      authenticatorData: toBuffer(json.authenticatorData),
      signature: toBuffer(json.signature),
      userHandle: toBuffer(json.userHandle),
    });

  const credential = (json) =>
    instance(PublicKeyCredential, {
      id: json.id,
      type: json.type,
      rawId: toBuffer(json.rawId),
      authenticatorAttachment: json.authenticatorAttachment,
      response: (json.response.attestationObject ? attestation : assertion)(json.response),
      getClientExtensionResults: () => copy(json.clientExtensionResults, BINARY_OUTPUTS, toBuffer),
      toJSON: () => structuredClone(json),
    });

  async function askTheKey(call, options) {
    const reply = JSON.parse(await ask(JSON.stringify({ [call]: options })));
    if (reply.credential) return credential(reply.credential);
    if (reply.error === "TypeError") throw new TypeError(reply.reason);
    throw new DOMException(reply.reason, reply.error);
  }

  const offersPasskeys = (field) => field?.matches?.("[autocomplete~=webauthn i]");

  function focusedField(root = document) {
    const field = root.activeElement;
    return field?.shadowRoot ? focusedField(field.shadowRoot) : field;
  }

  const nextVisitToField = (signal) =>
    new Promise((resolve) => {
      const notice = (event) => offersPasskeys(event.composedPath()[0]) && resolve();
      for (const type of ["focusin", "click"]) {
        addEventListener(type, notice, { capture: true, signal });
      }
    });

  // Returns a passkey that the options allow, if the person picks one. Only a passkey names its user.
  async function pickPasskey(options, signal) {
    const allowed = options.allowCredentials;
    const choices = allowed?.length
      ? allowed.map((each) => ({ ...options, allowCredentials: [each] }))
      : [options];
    for (const choice of choices) {
      signal.throwIfAborted();
      try {
        const found = await askTheKey("get", choice);
        if (found.response.userHandle) return found;
      } catch (error) {
        if (error.name !== "NotAllowedError") throw error;
      }
    }
  }

  // A conditional request waits, for ever if need be, until the person uses a field: § 5.1.4.1.
  async function autofill(options, signal) {
    let visit = offersPasskeys(focusedField()) || nextVisitToField(signal);
    for (;;) {
      await visit;
      visit = nextVisitToField(signal);
      const found = await pickPasskey(options, signal);
      if (found) return found;
    }
  }

  // A sandboxed frame may not use WebAuthn. One of another origin needs leave: § 5.9.
  function mayUse(call) {
    const policy = document.permissionsPolicy ?? document.featurePolicy;
    return !isOpaque && (policy?.allowsFeature(`publickey-credentials-${call}`) ?? true);
  }

  const isOpaque = globalThis.origin === "null";
  let pending = null;

  async function request(call, { publicKey, mediation, signal }) {
    const options = optionsAsJson(publicKey);
    signal?.throwIfAborted();
    if (!mayUse(call)) {
      throw new DOMException("This frame may not use WebAuthn.", "NotAllowedError");
    }
    const conditional = mediation === "conditional";
    if (conditional && call === "create") {
      throw new DOMException("A security key makes no passkey unasked.", "NotAllowedError");
    }
    if (pending && !pending.signal?.aborted) {
      throw new DOMException("A request is already pending.", "OperationError");
    }
    const own = (pending = { signal });
    const end = new AbortController();
    try {
      return await new Promise((resolve, reject) => {
        signal?.addEventListener("abort", () => reject(signal.reason), { signal: end.signal });
        const answer = conditional ? autofill(options, end.signal) : askTheKey(call, options);
        answer.then(resolve, reject);
      });
    } finally {
      end.abort();
      if (pending === own) pending = null;
    }
  }

  for (const call of ["create", "get"]) {
    CredentialsContainer.prototype[call] = new Proxy(CredentialsContainer.prototype[call], {
      apply: (native, self, given) =>
        given[0]?.publicKey ? request(call, given[0]) : Reflect.apply(native, self, given),
    });
  }

  const nativeCapabilities = PublicKeyCredential.getClientCapabilities?.bind(PublicKeyCredential);
  Object.assign(PublicKeyCredential, {
    isConditionalMediationAvailable: async () => true,
    isUserVerifyingPlatformAuthenticatorAvailable: async () => false,
    getClientCapabilities: async () => ({
      ...(await nativeCapabilities?.()),
      conditionalCreate: false,
      conditionalGet: true,
      hybridTransport: false,
      immediateGet: false,
      passkeyPlatformAuthenticator: false,
      relatedOrigins: false,
      userVerifyingPlatformAuthenticator: false,
    }),
  });
}
