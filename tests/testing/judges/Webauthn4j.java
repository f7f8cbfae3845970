import com.webauthn4j.WebAuthnManager;
import com.webauthn4j.credential.CredentialRecord;
import com.webauthn4j.credential.CredentialRecordImpl;
import com.webauthn4j.data.AuthenticationParameters;
import com.webauthn4j.data.PublicKeyCredentialParameters;
import com.webauthn4j.data.PublicKeyCredentialType;
import com.webauthn4j.data.RegistrationParameters;
import com.webauthn4j.data.attestation.statement.COSEAlgorithmIdentifier;
import com.webauthn4j.data.client.Origin;
import com.webauthn4j.data.client.challenge.DefaultChallenge;
import com.webauthn4j.server.ServerProperty;
import com.webauthn4j.verifier.attestation.statement.none.NoneAttestationStatementVerifier;
import com.webauthn4j.verifier.attestation.statement.packed.PackedAttestationStatementVerifier;
import com.webauthn4j.verifier.attestation.trustworthiness.certpath.NullCertPathTrustworthinessVerifier;
import com.webauthn4j.verifier.attestation.trustworthiness.self.DefaultSelfAttestationTrustworthinessVerifier;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Reads the output of `qey vectors`, and prints webauthn4j's objection to each vector, or null. */
public class Webauthn4j {
    // Its ready-made manager does not look at attestation statements.
    static final WebAuthnManager MANAGER = new WebAuthnManager(
            List.of(new NoneAttestationStatementVerifier(), new PackedAttestationStatementVerifier()),
            new NullCertPathTrustworthinessVerifier(),
            new DefaultSelfAttestationTrustworthinessVerifier());
    static final Map<String, CredentialRecord> RECORDS = new HashMap<>();

    public static void main(String[] arguments) {
        var json = new JsonMapper();
        var whole = json.readTree(System.in);
        var objections = json.createObjectNode();
        for (var vector : whole.get("vectors")) {
            var name = vector.get("name").asString();
            try {
                verify(whole, vector);
                objections.putNull(name);
            } catch (RuntimeException error) {
                objections.put(name, error.toString());
            }
        }
        System.out.println(objections);
    }

    static void verify(JsonNode whole, JsonNode vector) {
        var options = vector.get(vector.has("create") ? "create" : "get");
        var site = ServerProperty.builder()
                .origin(new Origin(whole.get("origin").asString()))
                .rpId(whole.get("rpId").asString())
                .challenge(new DefaultChallenge(options.get("challenge").asString()))
                .build();
        var credential = vector.get("credential");
        var id = credential.get("id").asString();
        if (vector.has("get")) {
            var expected = new AuthenticationParameters(site, RECORDS.get(id), null, true, true);
            MANAGER.verifyAuthenticationResponseJSON(credential.toString(), expected);
            return;
        }
        var algorithm = COSEAlgorithmIdentifier.create(vector.get("algorithm").asLong());
        var offered = new PublicKeyCredentialParameters(PublicKeyCredentialType.PUBLIC_KEY, algorithm);
        var expected = new RegistrationParameters(site, List.of(offered), true, true);
        var made = MANAGER.verifyRegistrationResponseJSON(credential.toString(), expected);
        RECORDS.put(id, new CredentialRecordImpl(made.getAttestationObject(),
                made.getCollectedClientData(), made.getClientExtensions(), made.getTransports()));
    }
}
